"""The random numbers of eager's CUDA kernels, as a pure function. See docs/using/random.md."""

from collections.abc import Sequence

import torch

from thunder.backend.language.devices import DeviceLike, to_torch_device
from thunder.backend.language.prims.elementwise import _Domain, _elementwise
from thunder.backend.language.prims.operands import as_tensor, require

_WORD = 2**32 - 1
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_ROUNDS = 10


def _halves(wide: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return wide & _WORD, (wide >> 32) & _WORD


def _uniform(*operands: torch.Tensor) -> torch.Tensor:
    is_wide = all(x.dtype == torch.int64 for x in operands)
    require(is_wide, "philox", "takes int64 operands", *operands)
    position, seed, counter, threads, width = torch.broadcast_tensors(*operands)
    vector = (position & _WORD) // width
    number = vector // threads * torch.where(width == 2, 4, width) + position % width
    words = [*_halves(counter + number // 4), *_halves(vector % threads)]
    key = _halves(seed)
    for count in range(_ROUNDS):
        first, second = (_halves(words[2 * i] * _MULTIPLIERS[i]) for i in (0, 1))
        keys = [(key[i] + count * _KEY_STEPS[i]) & _WORD for i in (0, 1)]
        words = [second[1] ^ words[1] ^ keys[0], second[0], first[1] ^ words[3] ^ keys[1], first[0]]
    word = torch.stack(words).gather(0, (number % 4).unsqueeze(0)).squeeze(0)
    return word.to(torch.float32) * 2**-32 + 2**-33


philox = _elementwise("philox", 5, _Domain(("int",)), _uniform)


def uniform_philox(
    shape: Sequence[int],
    minval: float,
    maxval: float,
    *,
    device: DeviceLike,
    dtype: torch.dtype,
    seed: int | torch.Tensor,
    offset: int | torch.Tensor,
) -> torch.Tensor:
    """Uniform numbers that depend on `seed` and `offset` alone. No generator is advanced."""
    require(dtype.is_floating_point, "uniform_philox", "makes only floats", dtype)
    where = to_torch_device(device)
    count = torch.Size(shape).numel()
    position = torch.arange(count, device=where).reshape(list(shape))
    # Each element is the first draw of a thread of its own.
    numbers = [as_tensor(x, torch.int64, where) for x in (seed, offset // 4, _WORD, 1)]
    unit = philox(position, *(number.expand(position.shape) for number in numbers))
    scaled = (unit * (maxval - minval) + minval).to(dtype)
    drawn: torch.Tensor = torch.where(scaled == maxval, minval, scaled)
    return drawn
