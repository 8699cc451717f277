"""Devices, as checkers and traces see them."""

import enum

import torch


class DeviceType(enum.Enum):
    CPU = "cpu"
    CUDA = "cuda"
    META = "meta"


class Device:
    """Equal to the `torch.device` that it stands for."""

    def __init__(self, device: "DeviceLike") -> None:
        self._device = to_torch_device(device)
        self.type = self._device.type
        self.index = self._device.index

    @property
    def devicetype(self) -> DeviceType:
        return DeviceType(self.type)

    def device_str(self) -> str:
        return str(self._device)

    __str__ = device_str

    def __repr__(self) -> str:
        return f"thunder.devices.Device({self.device_str()!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device | torch.device) and self._device == to_torch_device(other)

    def __hash__(self) -> int:
        return hash(self._device)


DeviceLike = Device | torch.device | str


def to_torch_device(device: DeviceLike) -> torch.device:
    return device._device if isinstance(device, Device) else torch.device(device)


cpu = Device("cpu")
to_device = device_from_string = Device
