"""Between Stokes values, fields and Jones matrices."""

from typing import Literal

from polarlab.processing.metaoptics.optics.backend import Tensor, namespace

Gauge = Literal["ex-real", "ey-real"]
"""Stokes values leave each pixel's common phase free, yet coherent light depends on it, so it must be chosen."""


def polarized_part(stokes: Tensor) -> Tensor:
    """The Stokes values with S0 replaced by √(S1² + S2² + S3²): all that a field can stand for."""
    xp = namespace(stokes)
    vector = stokes[..., 1:, :, :]
    return xp.concatenate([xp.sqrt((vector**2).sum(-3))[..., None, :, :], vector], -3)


def field_of(stokes: Tensor, gauge: Gauge = "ex-real") -> Tensor:
    """The field of the polarized part. Unpolarized light is discarded."""
    xp = namespace(stokes)
    power, s1, s2, s3 = xp.moveaxis(polarized_part(stokes), -3, 0)
    ex, ey = (xp.sqrt((power + sign * s1).clip(min=0) / 2) for sign in (1, -1))
    length = xp.sqrt(s2**2 + s3**2)
    s2, length = xp.where(length > 0, s2, 1), xp.where(length > 0, length, 1)
    delay = s2 / length - 1j * (s3 / length)
    return xp.stack([ex + 0j, ey * delay] if gauge == "ex-real" else [ex * delay.conj(), ey + 0j], -3)


def jones_of_pillars(t_a: Tensor, t_b: Tensor, theta_rad: Tensor) -> Tensor:
    """R(−θ)·diag(t_a, t_b)·R(θ) for (wavelengths, H, W) transmissions, with side a at θ from the x axis."""
    xp = namespace(t_a)
    mean, half_difference = (t_a + t_b) / 2, (t_a - t_b) / 2
    along, across = half_difference * xp.cos(2 * theta_rad), half_difference * xp.sin(2 * theta_rad)
    return xp.stack([xp.stack([mean + along, across], 1), xp.stack([across, mean - along], 1)], 1)


def apply_jones(jones: Tensor, field: Tensor) -> Tensor:
    return jones[:, :, 0] * field[:, :, :1] + jones[:, :, 1] * field[:, :, 1:]


def intensity_of(field: Tensor) -> Tensor:
    """What a sensor blind to colour and polarization sees, as (batch, H, W)."""
    return (field.real**2 + field.imag**2).sum((1, 2))


def stokes_responses(kernel: Tensor) -> Tensor:
    """From a point's Jones response, the image that each Stokes component of it makes: (wavelengths, 4, H, W)."""
    xp = namespace(kernel)
    power = (kernel.real**2 + kernel.imag**2).sum(1)
    cross = (kernel[:, :, 0].conj() * kernel[:, :, 1]).sum(1)
    return xp.stack([(power[:, 0] + power[:, 1]) / 2, (power[:, 0] - power[:, 1]) / 2, cross.real, cross.imag], 1)
