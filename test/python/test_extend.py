"""Finding and ordering executors, and executors that hold a user's kernels."""

import copy
import pickle

import pytest
import torch
import torch.nn.functional as F
import transformers
from torch.utils.checkpoint import checkpoint

import thunder
import thunder.torch as ltorch
from support import (
    assert_executors,
    check,
    check_calls,
    compile_with_thunder,
    leaf,
    normal,
    torch_calls,
)
from thunder import extend
from thunder.core import prims
from thunder.core.proxies import FloatProxy, TensorProxy
from thunder.core.transforms import get_grad, put_grad, put_grads, value_and_grad, vjp
from thunder.extend import OperatorExecutor


@pytest.fixture
def restored_lists():
    known = extend.get_all_executors()
    defaults, always = extend.get_default_executors(), extend.get_always_executors()
    yield
    for executor in set(extend.get_all_executors()) - set(known):
        extend.deregister_executor(executor)
    extend.set_default_executors(defaults)
    extend.set_always_executors(always)


def names(executors):
    return [executor.name for executor in executors]


def claimed(graphs, executor):
    """The operators that `executor` runs, in order."""
    operations = [op for graph in graphs for op in graph.operations() if op.target]
    return [op.target.split("::")[1].split(".")[0] for op in operations if op.executor == executor]


def like_input(x, *_, **__):
    return TensorProxy(like=x)


def linear_executor(name="my_linear", checker=None):
    """Its kernels need real tensors, so tracing could not get through them."""
    executor = OperatorExecutor(name, version="1.0")

    def product(a, b):
        return torch.from_numpy(a.detach().float().numpy() @ b.detach().float().numpy()).to(a.dtype)

    def backward_kernel(grad, x, w):
        return product(grad, w), product(grad.flatten(0, -2).T, x.flatten(0, -2))

    forward = executor.register_operator(
        "forward",
        meta=lambda x, w, bias=None: TensorProxy(like=x, shape=(*x.shape[:-1], w.shape[0])),
        fn=lambda x, w, bias=None: product(x, w.T) + (0 if bias is None else bias),
    )
    backward = executor.register_operator(
        "backward",
        meta=lambda grad, x, w: (TensorProxy(like=x), TensorProxy(like=w)),
        fn=backward_kernel,
    )

    def gradient(x, w, bias=None):
        result = forward(x, w, bias)
        grad = get_grad(result)
        put_grads((x, w), backward(grad, x, w))
        if bias is not None:
            put_grad(bias, ltorch.sum(grad, list(range(grad.ndim - 1))))
        return result

    executor.register_implementation(
        ltorch.linear, forward, checker=checker, grad_transform=gradient
    )
    return executor


def test_the_built_in_executors_resolve_on_every_machine():
    from thunder.executors import apexex, cudnnex, nvfuserex, pythonex, sdpaex, torchex

    objects = {
        "torch": (torchex.ex, thunder.pytorch_executor),
        "python": (pythonex.ex,),
        "cpu": (thunder.executors.cpuex.cpu_ex,),
        "nvfuser": (nvfuserex.nvfuserex, thunder.nvfuser_executor, extend.get_executor("nvvm")),
        "sdpa": (sdpaex.sdpa_ex, thunder.sdpa_executor),
        "cudnn": (cudnnex.cudnn_ex, thunder.cudnn_executor),
        "apex": (apexex.apex_ex, thunder.apex_executor),
    }
    for name, spellings in objects.items():
        assert thunder.get_executor(name) in thunder.get_all_executors()
        assert all(spelling is thunder.get_executor(name) for spelling in spellings)
    assert thunder.get_executor("nonesuch") is None
    assert thunder.executors.nvfuser_available() == torch.cuda.is_available()
    check(torch.tanh, normal(4), executors=["apex", "cudnn", "sdpa", "nvfuser", "cpu"])


def test_lists_of_executors(restored_lists):
    mine = OperatorExecutor("mine", version=2)
    assert (mine, hash(mine), mine.version) == (OperatorExecutor("mine"), hash("mine"), 2)
    assert names(extend.resolve_executors([])) == ["torch", "python"]
    assert names(extend.resolve_executors([mine, "torch", mine])) == ["mine", "torch", "python"]
    assert extend.add_executor_lists([mine], extend.resolve_executors([mine]))[:1] == [mine]

    assert extend.register_executor(mine) is extend.get_executor("mine") is mine
    assert extend.add_default_executor(mine)[0] is extend.resolve_executors(None)[0] is mine
    assert names(extend.add_always_executor("mine")) == ["mine", "torch", "python"]
    extend.deregister_executor("mine")
    assert mine not in (*extend.resolve_executors(None), *extend.get_all_executors())

    assert "cpu" not in names(extend.remove_default_executor("cpu"))
    check(torch.tanh, normal(4), in_torch=["tanh"], fused=False)


@pytest.mark.parametrize("bad", [["cpuu"], [3], "cpu", [["cpu"]]])
def test_a_bad_list_is_answered_with_the_valid_names(bad):
    with pytest.raises(ValueError, match=r"apex, cpu, .*nvfuser.*torch"):
        extend.resolve_executors(bad)


def test_a_users_linear_with_its_own_gradient_trains_llama():
    config = transformers.LlamaConfig(
        vocab_size=32,
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        use_cache=False,
    )
    eager = transformers.LlamaForCausalLM(config)
    ours = copy.deepcopy(eager)
    tokens = torch.randint(32, (2, 8))

    def train(model, run):
        optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.5), []
        for _ in range(4):
            optimizer.zero_grad()
            losses.append(run(input_ids=tokens, labels=tokens).loss)
            losses[-1].backward()
            optimizer.step()
        return losses, model.state_dict()

    with thunder.record_graphs() as graphs:
        got = train(ours, compile_with_thunder(ours, executors=[linear_executor(), "cpu"]))
    torch.testing.assert_close(got, train(eager, eager))
    assert got[0][-1] < got[0][0]
    assert claimed(graphs, "my_linear") == ["forward"] * 8 + ["backward"] * 8
    assert "mm" not in torch_calls(graphs)


def test_options_can_be_copied_as_lightning_does():
    options = {
        "executors": [linear_executor()],
        "transforms": [thunder.transforms.CUDAGraphTransform()],
    }
    assert copy.deepcopy(options)["executors"][0] is options["executors"][0]


def test_the_first_checker_that_accepts_wins():
    seen = []

    def is_wide(x, w, bias=None):
        seen.append(x)
        return x.shape[-1] == 8 and x.device.devicetype == thunder.devices.DeviceType.CPU

    def fn(x, w, b):
        return F.linear(x, w, b), F.linear(x[:, :4], w[:, :4]), F.linear(x[:, :2], w[:, :2])

    wide = linear_executor("wide", is_wide)
    medium = linear_executor("medium", lambda x, *_: x.shape[-1] >= 4)
    args = (leaf(3, 8), leaf(5, 8, seed=1), leaf(5, seed=2))
    in_torch = ["mm"]
    graphs = check(fn, *args, grad=True, executors=[wide, medium, "cpu"], in_torch=in_torch)
    assert claimed(graphs, "wide") == claimed(graphs, "medium") == ["forward", "backward"]
    assert "t0 = forward(x, w, b)" in graphs[0].trace()
    assert {(type(x), x.dtype) for x in seen} == {(TensorProxy, thunder.dtypes.float32)}


def test_claims_hold_under_checkpointing_autocast_and_dynamic_shapes():
    def fn(x, w):
        with torch.autocast("cpu", torch.bfloat16):
            low = F.linear(x, w)
        return low, checkpoint(lambda x: F.linear(x.sin(), w), x, use_reentrant=False)

    calls = [(leaf(rows, 4), leaf(6, 4, seed=1)) for rows in (3, 5)]
    graphs = check_calls(fn, calls, grad=True, dynamic=True, executors=[linear_executor(), "cpu"])
    assert claimed(graphs, "my_linear") == ["forward"] * 2 + ["backward"] * 2


def test_without_a_grad_transform_the_operation_keeps_its_gradient():
    executor = OperatorExecutor("activations")
    gelu = executor.register_operator("my_gelu", meta=like_input, fn=F.gelu, replaces=F.gelu)
    sine = executor.register_operator("sin", like=prims.sin, module=torch)
    executor.register_implementation(prims.PrimIDs.SIN, sine)
    executor.register_implementation("torch.cos", execution_transform=lambda x: sine(x + 1.5707964))

    def fn(x):
        return F.gelu(x, approximate="tanh"), prims.sin(x), x.cos(), sine(x * 2)

    graphs = check(fn, leaf(4, 3), grad=True, executors=[executor, "cpu"])
    assert claimed(graphs, "activations") == ["my_gelu", "sin", "sin", "sin"]
    assert executor.opmap == {"my_gelu": gelu, "sin": sine}
    assert set(executor.implmap) == {"prims.sin", "torch.cos"}
    assert not claimed(check(F.gelu, normal(4), executors=["cpu"]), "activations")


def test_a_python_function_is_replaced_only_while_its_executor_is_listed(restored_lists):
    def square_plus(x, y):
        return x * x + y

    def gradient(x, y):
        result = executor.opmap["fused"](x, y)
        put_grads((x, x, y), (get_grad(result) * x, get_grad(result) * x, get_grad(result)))
        return result

    executor = extend.single_op_executor(
        "single", "fused", square_plus, like_input, grad_transform=gradient
    )
    x = leaf(4)
    listed = check(lambda x: square_plus(x, x), x, grad=True, executors=["single", "cpu"])
    assert claimed(listed, "single") == ["fused"]
    assert not claimed(check(lambda x: square_plus(x, x), x, grad=True), "single")


def test_a_kernel_may_take_lists_and_return_its_argument():
    executor = OperatorExecutor("odd")
    first = executor.register_operator(
        "first",
        meta=lambda tensors, *_, **__: (TensorProxy(like=tensors[0]), None),
        fn=lambda tensors, sizes, *, scale, dtype: (tensors[0], None),
    )

    def fn(x):
        return first([x, None], (1, 2), scale=0.5, dtype=x.dtype)[0] + 1

    assert claimed(check(fn, normal(4), executors=[executor, "cpu"]), "odd") == ["first"]


def test_bad_registrations():
    executor = OperatorExecutor("bad")
    for types in ({}, {"meta": like_input, "like": torch.sin}):
        with pytest.raises(AssertionError, match="exactly one of"):
            executor.register_operator("op", fn=torch.sin, **types)
    for register, message in [
        (lambda: OperatorExecutor("a b"), "letters, digits"),
        (lambda: extend.register_executor("bad"), "only an Executor"),
        (lambda: executor.register_operator("a b", like=torch.sin, fn=torch.sin), "identifier"),
        (lambda: executor.register_operator("op", like=torch.sin), "needs a callable"),
        (lambda: executor.register_implementation(ltorch.sin), "needs an `op`"),
        (lambda: executor.register_implementation("torch.sinn", torch.sin), "got 'torch.sinn'"),
        (lambda: executor.register_implementation(prims.flip, torch.flip), "claim that instead"),
    ]:
        with pytest.raises(ValueError, match=message):
            register()
    with pytest.raises(RuntimeError, match="only be called in an executor's grad_transform"):
        get_grad(normal(1))
    with pytest.raises(TypeError, match="needs `like`"):
        TensorProxy(shape=(1,))


# AOTAutograd traces in anomaly mode, which reports an error in backward before it raises.
@pytest.mark.filterwarnings(r"ignore:Error detected in|\s*Previous calculation was induced")
@pytest.mark.parametrize(
    ("registration", "gradient", "message"),
    [
        ({}, None, "op has no gradient"),
        ({"meta": lambda x: "text"}, None, "must return tensor proxies"),
        ({}, lambda x: put_grad(x, x[0]), r"shape \[\] for a tensor of shape \[4\]"),
        ({}, lambda x: put_grad(x + 1, x) or x + 1, "only arguments of the grad_transform"),
        ({}, lambda x: get_grad(x + 1), "only tensors that the grad_transform returns"),
        ({"fn": lambda x: x[:2]}, lambda x: None, "size"),
    ],
)
def test_bad_operators(registration, gradient, message):
    executor = OperatorExecutor("bad")
    op = executor.register_operator("op", **{"meta": like_input, "fn": torch.sin, **registration})
    executor.register_implementation(op, grad_transform=gradient)
    compiled = compile_with_thunder(lambda x: op(x) * 2, executors=[executor, "cpu"])
    with pytest.raises(RuntimeError, match=message):
        compiled(normal(4) if "fn" in registration else leaf(4))


def test_symbols_are_equal_to_the_operations_that_they_stand_for():
    executor = OperatorExecutor("equal")
    own = executor.register_operator("sin", like=torch.sin, fn=torch.sin)
    jitted = thunder.jit(lambda x: own(x).cos().sort().values, executors=[executor, "cpu"])
    jitted(normal(4))
    first, *_, last = thunder.last_traces(jitted)
    assert [x.sym for x in first.bound_symbols] == [
        *(prims.unpack_trivial, own, ltorch.cos, ltorch.sort, prims.python_return)
    ]
    cos, [member] = first.bound_symbols[2], first.bound_symbols[2].subsymbols
    assert (cos.sym.id, member.sym, member.sym.id) == (ltorch.cos.id, prims.cos, prims.cos.id)
    assert cos.sym in (torch.cos, torch.ops.aten.cos)
    assert {own, ltorch.sort, prims.python_del} <= {x.sym for x in last.bound_symbols}
    assert len({own, ltorch.sin, prims.sin, cos.sym, ltorch.cos}) == 4
    assert pickle.loads(pickle.dumps((ltorch.cos, prims.cos))) == (ltorch.cos, prims.cos)


def test_torchs_symbols_take_the_arguments_of_any_spelling():
    def fn(x):
        rows = ltorch.view(ltorch.relu(x, inplace=False), 2, 3)
        return ltorch.add.Tensor(ltorch.view(rows, 6), ltorch.float(ltorch.getitem(x, 0)))

    torch.testing.assert_close(fn(normal(6)), normal(6).relu() + normal(6)[0])
    check(fn, normal(6))


@pytest.mark.parametrize("dynamic", [False, True])
def test_an_operator_returns_numbers_that_the_kernel_decides(dynamic):
    executor = OperatorExecutor("counting")
    count = executor.register_operator(
        "count",
        meta=lambda x: (TensorProxy(like=x, shape=(x.numel,)), x.numel(), FloatProxy(), False),
        fn=lambda x: (x.flatten(), int((x > 0).sum()), float(x.max()), bool(x[0, 0] > 0)),
    )

    def fn(x):
        flat, positive, largest, starts_positive = count(x)
        return flat * positive + largest, starts_positive

    jitted = thunder.jit(fn, executors=[executor, "cpu"], dynamic=dynamic, fullgraph=True)
    with thunder.record_graphs() as graphs:
        for x in (normal(3, 4), -normal(3, 4)):
            torch.testing.assert_close(jitted(x), fn(x))
    assert claimed(graphs, "counting") == ["count"]

    halved = executor.register_operator("halved", meta=lambda x: 0, fn=lambda x: 0.5)
    with pytest.raises(TypeError, match=r"halved returned 0\.5, and its meta says int"):
        thunder.jit(lambda x: x * halved(x), fullgraph=True)(normal(2))


def test_like_may_declare_its_result_and_a_meta_may_compute_it():
    executor = OperatorExecutor("mixed")
    declared = executor.register_operator("declared", like=like_input, fn=torch.sin)
    computed = executor.register_operator(
        "computed", meta=lambda x: (x * 2).sum(0), fn=lambda x: x[0]
    )
    graphs = check(lambda x: computed(declared(x)) + 1, normal(3, 2), executors=[executor, "cpu"])
    assert claimed(graphs, "mixed") == ["declared", "computed"]


def test_backward_reads_what_forwards_kernel_has_given():
    executor, calls = OperatorExecutor("once"), []
    exp = executor.register_operator(
        "exp", meta=like_input, fn=lambda x: calls.append(1) or x.exp()
    )

    def gradient(x):
        result = exp(x)
        put_grad(x, get_grad(result) * result)
        return result

    executor.register_implementation(ltorch.exp, exp, grad_transform=gradient)
    check(lambda x: x.exp().sin(), leaf(4), grad=True, executors=[executor, "cpu"])
    assert len(calls) == 1
    # Eager refuses this. What was written to cannot serve, so the kernel runs again.
    x = leaf(4)
    compile_with_thunder(lambda x: x.exp().mul_(2), executors=[executor, "cpu"])(x).sum().backward()
    torch.testing.assert_close(x.grad, 2 * x.exp())


def test_each_place_that_calls_a_stateful_operator_has_its_own_state():
    class Total:
        value = 0

        def __call__(self, x):
            self.value = self.value + x
            return self.value.clone()

    executor = extend.StatefulExecutor("totals")
    total = executor.register_stateful_operator("total", Total, meta=like_input)
    jitted = thunder.jit(lambda x: (total(x), total(x * 10)), executors=[executor, "cpu"])
    results = [[int(each) for each in jitted(torch.ones(()))] for _ in range(2)]
    assert results == [[1, 10], [2, 20]]
    assert names(thunder.compile_data(jitted).executors_list)[0] == "totals"
    assert extend.TemporaryExecutor() != extend.TemporaryExecutor()


def test_vjp_and_value_and_grad_are_compiled():
    def fn(x, count, pair):
        return {"sum": (prims.sin(x) * pair[0]).sum() * count, "largest": x.argmax(), "x": x * x}

    x, w, seed = leaf(4), leaf(4, seed=1), normal(4, seed=2)
    want = fn(x, 3, [w, None])
    for function, seeds in [
        (value_and_grad(fn), (torch.ones(()), torch.ones(4))),
        (lambda *args: vjp(fn)(args, (torch.tensor(2.0), None, seed)), (torch.tensor(2.0), seed)),
    ]:
        dx, dw = torch.autograd.grad((want["sum"], want["x"]), (x, w), seeds, retain_graph=True)
        with thunder.record_graphs() as graphs:
            got = thunder.jit(function, fullgraph=True)(x.detach(), 3, [w.detach(), None])
        torch.testing.assert_close(got, (want, (dx, None, [dw, None])))
        assert_executors(graphs)


def test_the_helpers_of_core():
    from thunder.core import devices, dtypes, pytree, utils

    proxy = TensorProxy(shape=(2, 3), device="cpu", dtype=dtypes.bfloat16)
    assert (proxy.numel, proxy.numel(), proxy.numel // 2) == (6, 6, 3)
    assert dtypes.to_torch_dtype(proxy) is ltorch.to_torch_dtype(thunder.bfloat16) is torch.bfloat16
    assert (dtypes.to_dtype(int), dtypes.is_low_precision_dtype(proxy)) == (torch.int64, True)
    assert devices.to_torch_device(proxy.device) == torch.device("cpu")
    leaves, structure = pytree.tree_flatten({"a": (proxy, 1)})
    assert pytree.tree_unflatten(leaves, structure) == {"a": (proxy, 1)}
    assert (proxy.T @ proxy).shape == (3, 3)
    with pytest.raises(RuntimeError, match="expected one dtype"):
        utils.check_same_dtype(proxy, proxy.float())
    assert thunder.CACHE_OPTIONS.NO_CACHING is thunder.core.options.CACHE_OPTIONS("no caching")


def test_uniform_philox_depends_on_its_seed_and_offset_alone():
    def draw(seed, offset):
        kind = {"device": "cpu", "dtype": torch.float32}
        return prims.uniform_philox((50, 40), -1.0, 3.0, seed=seed, offset=offset, **kind)

    check(draw, torch.tensor(7), torch.tensor(8))
    first = draw(7, 8)
    assert -1 <= first.min() < first.max() < 3
    assert (first.mean(), first.var()) == pytest.approx((1, 4 / 3), rel=0.1)
    assert [first.equal(draw(*each)) for each in ((7, 8), (7, 12), (6, 8))] == [True, False, False]
