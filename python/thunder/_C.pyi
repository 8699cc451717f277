import os
from collections.abc import Callable, Sequence
from typing import Any

class CompileError(RuntimeError):
    """A graph cannot be compiled. The message has the user's file and line where they are known."""

def llvm_version() -> str: ...
def stages() -> list[str]: ...
def ops() -> list[str]: ...
def decomposed() -> list[str]: ...
def executors() -> list[str]: ...
def set_cuda_roots(folders: Sequence[str | bytes]) -> None:
    """Where libdevice and ptxas are sought, after `THUNDER_CUDA_PATH` and before `CUDA_HOME`."""

class Operation:
    """A copy of the facts about one op. A string that does not apply is empty."""

    name: str  # Such as "thunder.call".
    target: str  # What it calls, such as "aten::mm", or the function that it launches.
    label: str  # Of a region or a launch, such as "cpuFusion0".
    executor: str  # Its own, or that of the region or function that holds it.
    unfused: str  # Why no fuser took it.
    function: str
    file: str
    line: int
    spelling: str  # As the user wrote the operator, such as "torch.tanh".

class Module:
    def __init__(self, text: str, name: str = "<graph>") -> None: ...
    def run(self, pipeline: str) -> None: ...
    def mlir(self, locations: bool = False) -> str: ...
    def trace(
        self, provenance: str = "", depth: int = -1, vjps: Sequence[str] = (), as_json: bool = False
    ) -> str: ...
    def repro(self, region: str = "") -> str: ...
    def plans(self, label: str = "") -> str: ...
    def kernels(self) -> str:
        """What a tuner needs to know of each scheduled kernel, as JSON."""
    def joint_graph(self) -> str:
        """The ops of a graph that holds forward and backward, as JSON."""
    def observe_launches(self) -> None:
        """Makes the program call the callback `before <label>` with each launch's arguments."""
    def gpu_launches(self) -> str:
        """As JSON."""
    def program(self) -> bytes: ...
    def devices(self) -> list[str]:
        """Those of its tensors, each once."""
    def operations(self) -> list[Operation]: ...

class Program:
    _boxed_call: bool
    # Sees the error of a call before it is raised, and whether it is an `InternalError`.
    _on_error: Callable[[BaseException, bool], None]
    def __call__(self, inputs: list[Any], /) -> list[Any]:
        """Runs the graph. Empties `inputs`, so that they can be freed as it goes."""

class GraphRecorder:
    def __init__(
        self,
        device_type: str,
        record: Callable[[Any, Callable[[], bool]], Callable[[], Any] | None],
    ) -> None:
        """`record(device, work)` gives what replays `work`, or None if that failed."""
    def statistics(self) -> dict[str, int]: ...

def load(
    program: bytes,
    callbacks: dict[str, Callable[..., list[Any]]] = ...,
    literals: dict[int, Any] = ...,
    *,
    nvtx: bool = False,
    recorder: GraphRecorder | None = None,
    static_inputs: Sequence[int] = (),
    observers: Sequence[Callable[[str, int, list[Any], list[Any] | None], None]] = (),
) -> Program:
    """`literals` are outputs that the program does not compute, by rising position.

    The other keywords are the fields of `RunOptions`. An observer gets a step's name, how many
    earlier steps have that name, its operands, and its results or, before it has run, None.
    """

def is_ordinary_backward(seeds: list[Any], /) -> bool:
    """Whether each seed is None or no more than its memory, and nothing transforms backward."""

def batch_of(seed: Any, /) -> tuple[int, int] | None:
    """The level and the size of the innermost batch that `is_grads_batched` has given a tensor."""

def result_of_running_node() -> Any:
    """An empty tensor that depends on all that the running node of autograd depends on."""

def unpack_each(ctx: Any, /) -> list[tuple[Any, str]]:
    """Each tensor that the running node saved, and why autograd refuses it, if it does."""

def with_version_of(tensor: Any, owner: Any, /) -> Any:
    """An alias of `tensor` that has the version counter of `owner`."""

class SavedProgram:
    metadata: str
    reads_gaps: bool
    def __init__(
        self,
        program: bytes,
        weights: dict[int, Any],
        metadata: str,
        variants: Sequence[tuple[bytes, dict[int, Any]]],
        decoding: tuple[int, int, list[int]] | None = None,
    ) -> None: ...
    @staticmethod
    def load(path: str | os.PathLike[str], checks_weights: bool, /) -> SavedProgram: ...
    @staticmethod
    def map(path: str | os.PathLike[str], checks_weights: bool, /) -> SavedProgram: ...
    def programs(self) -> list[bytes]:
        """The general one, and then its variants."""
    def weights(self) -> list[dict[int, Any]]:
        """Those of each of `programs`."""
    def decoding(self) -> tuple[int, int, list[int]] | None:
        """A decoder's context length, vocabulary size and stop tokens."""
    def save(self, path: str | os.PathLike[str], /) -> None: ...

class Decoder:
    def __init__(self, saved: SavedProgram, /) -> None: ...

class Generation:
    def next(self) -> int | None: ...
    def stop_reason(self) -> str | None: ...

class Session:
    def __init__(self, decoder: Decoder, /) -> None: ...
    def generate(
        self,
        prompt: list[int],
        max_tokens: int | None,
        stop_tokens: list[int] | None,
        temperature: float,
        top_k: int | None,
        top_p: float,
        seed: int,
    ) -> Generation: ...
    def feed(self, prompt: list[int], /) -> Any: ...
    def reset(self, kept: int, /) -> None: ...
    def tokens(self) -> list[int]: ...

class Runner:
    def __init__(self, saved: SavedProgram, /) -> None: ...
    def weights(self) -> list[dict[int, Any]]:
        """As a `SavedProgram`'s, but on their devices."""
    def inputs(self) -> list[tuple[str, str]]:
        """The name and type of each."""
    def run(self, inputs: list[Any], /) -> list[Any]: ...

class Flow:
    useful_bytes: list[int]
    sectors: int
    missed_sectors: int

class TrafficSample:
    blocks: int
    loads: list[Flow]
    stores: list[Flow]

class EmulatedKernels:
    def __init__(self, binary: bytes, /) -> None: ...
    def sample_traffic(
        self,
        kernel: str,
        blocks: int,
        threads: int,
        shared_bytes: int,
        arguments: list[int],
        buffers: list[tuple[int, int, bool]],
        reach: int,
    ) -> TrafficSample:
        """A buffer is its address, its bytes, and whether the cache holds it."""
