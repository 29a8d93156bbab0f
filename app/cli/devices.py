"""`polarlab devices`."""

import json
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polarlab.app.cli.options import CameraLayoutOption, PortsOption, ProducersOption
from polarlab.app.cli.terminal import cancel_on_interrupt, print_message, print_result, show_progress
from polarlab.processing.core.errors import InputError

if TYPE_CHECKING:
    from polarlab.drivers.discovery import Search
    from polarlab.processing.core.layout import Layout

_FIELDS = ("id", "kind", "name", "serial_number", "connection", "simulated", "needs_layout")


def devices(
    ids: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="ID", help="The devices for --self-test (by default, every real one) or for --remember."
        ),
    ] = None,
    cti: ProducersOption = None,
    port: PortsOption = None,
    layout: CameraLayoutOption = None,
    role: Annotated[
        str | None,
        typer.Option(
            "--role", metavar="ROLE", help="What the rotator turns: rotator (the polarizer), light-plate, camera-plate."
        ),
    ] = None,
    remember: Annotated[
        bool,
        typer.Option("--remember", help="Keep --cti and --port for later runs, and --layout or --role for the ID."),
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="List the devices as JSON.")] = False,
    run_self_test: Annotated[bool, typer.Option("--self-test", help="Exercise the devices. Motors will move.")] = False,
    try_gpu: Annotated[
        bool, typer.Option("--try-gpu", help="Try the GPU against the CPU again, which decides --device auto.")
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="The self-test's report. By default, self-test-DATE-TIME.txt."
        ),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the report if it exists.")] = False,
) -> None:
    """List cameras, motors and the GPU, and say why any is missing. With --self-test, exercise cameras and motors."""
    from polarlab.app.workflows.computing import describe_gpu
    from polarlab.app.workflows.devices.search import find_devices, missing_device
    from polarlab.app.workflows.devices.settings import (
        load_settings,
        remember_connected,
        remember_layout,
        remember_port,
        remember_producer,
    )
    from polarlab.drivers.motors import ROTATOR_ROLES
    from polarlab.processing.core.layout import Layout

    mosaic = None if layout is None else Layout.parse(layout)
    keeps_layout = bool(remember and mosaic and ids)
    if role is not None and (role not in ROTATOR_ROLES or not remember or len(ids or ()) != 1 or mosaic):
        raise InputError(
            f"Give one rotator a role ({', '.join(ROTATOR_ROLES)}) with: polarlab devices ID --role ROLE --remember"
        )
    if not run_self_test and (output or ((ids or mosaic) and not (keeps_layout or role))):
        raise InputError(
            "Add --self-test to test devices, or name a layout with: polarlab devices ID --layout LAYOUT --remember"
        )
    if as_json and run_self_test:
        raise InputError("The self-test's report is text. Leave out --json.")
    if try_gpu and run_self_test:
        raise InputError("The self-test is for cameras and motors. Run --try-gpu apart from it.")
    producers, ports = [path.expanduser() for path in cti or ()], port or []
    if remember:
        if missing := [path for path in producers if not path.is_file()]:
            raise InputError(f"There is no producer at {missing[0]}. Name the .cti file of the camera's maker.")
        for path in producers:
            remember_producer(path)
        for name in ports:
            remember_port(name)
    search = find_devices(producers=producers, ports=ports)
    for device_id in ids if ids and (keeps_layout or role) else ():
        kind = "rotator" if role else "camera"
        if not any((found.id, found.kind) == (device_id, kind) for found in search.devices):
            raise missing_device(kind, device_id, search)
        if role:
            remember_connected(role, device_id)
        elif mosaic:
            remember_layout(device_id, mosaic)
    if run_self_test:
        _self_test(search, ids or [], mosaic, output or Path(time.strftime("self-test-%Y%m%d-%H%M%S.txt")), overwrite)
        return
    settings = load_settings()
    listed = (replace(one, needs_layout=False) if settings.camera(one.id).layout else one for one in search.devices)
    search = replace(search, devices=tuple(listed))
    roles = {device_id: name for name, device_id in settings.connected.items() if name in ROTATOR_ROLES}
    if as_json:
        rows = [{name: getattr(one, name) for name in _FIELDS} | {"role": roles.get(one.id)} for one in search.devices]
        print_result(json.dumps(rows))
    else:
        print_result(_table(search, roles) + "\n")
    for problem in search.problems:
        (print_message if as_json else print_result)(f"{problem.kind.capitalize()}: {problem.cause} {problem.remedy}")
    with cancel_on_interrupt() as cancel:
        (print_message if as_json else print_result)("\n".join(describe_gpu(try_now=try_gpu, cancel=cancel)))


def _table(search: "Search[Any]", roles: dict[str, str]) -> str:
    rows = [("ID", "KIND", "NAME", "CONNECTION")]
    for found in search.devices:
        name = (
            found.name
            + " (needs a layout)" * found.needs_layout
            + f" (role: {roles.get(found.id)})" * (found.id in roles)
        )
        rows.append(
            (found.id, found.kind, name, " ".join(filter(None, ("simulated" * found.simulated, found.connection))))
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _self_test(search: "Search[Any]", ids: list[str], layout: "Layout | None", output: Path, overwrite: bool) -> None:
    from polarlab.app.workflows.devices.self_test import devices_to_test, self_test
    from polarlab.processing.storage.writing import prepare_output

    subjects = devices_to_test(search, ids, layout)
    prepare_output(output, overwrite=overwrite)
    with cancel_on_interrupt() as cancel, show_progress("Testing") as progress:
        report = self_test(subjects, problems=() if ids else search.problems, progress=progress, cancel=cancel)
    print_result(report.text())
    report.write(output, overwrite=overwrite)
    print_message(f"{report.summary} The report is in {output}.")
    if not subjects:
        print_message("Connect a device, or name simulated ones: polarlab devices --self-test sim-rig sim-wheel")
    if not report.passed:
        raise typer.Exit(1)
