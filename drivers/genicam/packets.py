"""The size of a GigE camera's packets. Small ones overwhelm the computer, and ones that are too large never arrive."""

from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network
from socket import AF_INET

import psutil

from polarlab.drivers.genicam.nodes import FAULTS, Nodes

PACKET_SIZE = "GevSCPSPacketSize"
STANDARD_BYTES = 1500
_JUMBO_BYTES = 9000


def fit_packets(nodes: Nodes, max_bytes: int = _JUMBO_BYTES) -> int:
    """Set the largest size that the camera's network adapter takes, and return it. 0 where there is none to set."""
    with suppress(*FAULTS):
        if nodes.writable(PACKET_SIZE):
            limit_bytes = min(_adapter_bytes(nodes.read("GevCurrentIPAddress")), max_bytes)
            allowed = nodes.range(PACKET_SIZE)
            nearest = allowed.nearest(limit_bytes)
            nodes.write(PACKET_SIZE, nearest if nearest <= limit_bytes else nearest - allowed.step)
            return int(nodes.read(PACKET_SIZE))
    return 0


def _adapter_bytes(camera_address: int | None) -> int:
    """The MTU of the adapter on the camera's subnet."""
    if camera_address:
        camera = IPv4Address(camera_address & 0xFFFFFFFF)
        with suppress(OSError, ValueError, KeyError):
            for adapter, addresses in psutil.net_if_addrs().items():
                subnets = (f"{one.address}/{one.netmask}" for one in addresses if one.family == AF_INET and one.netmask)
                if any(camera in IPv4Network(subnet, strict=False) for subnet in subnets):
                    return int(psutil.net_if_stats()[adapter].mtu) or STANDARD_BYTES
    return STANDARD_BYTES
