"""`thunder.compile`: `jit` with the settings that suit a kind of model."""

import copy
from collections.abc import Callable
from typing import Any

from thunder.backend.compile_options import check_choice
from thunder.backend.extend import Executor, get_default_executors, resolve_executors
from thunder.front.jit.module import ThunderModule
from thunder.front.recipes.base import Interpreter, Recipe

# `thunder.recipes.base` and `thunder.recipes.hf_transformers` are this module too.
__path__: list[str] = []


@Recipe.register("")
class BaseRecipe(Recipe):
    """`fuser="torch.compile"` gives every region to Inductor. `show_progress` has no effect."""

    def __init__(
        self,
        show_progress: bool = False,
        fuser: str | None = "nvfuser",
        interpreter: Interpreter | str = Interpreter.THUNDER_JIT,
        plugins: object = None,
    ) -> None:
        super().__init__(plugins, interpreter)
        check_choice("fuser", fuser, ("nvfuser", "torch.compile", None))
        self.show_progress = show_progress
        self.fuser = fuser

    def setup_executors(self) -> list[Executor]:
        if self.fuser == "torch.compile":
            return list(resolve_executors(["torchcompile"]))
        return list(get_default_executors())


# Pickles name it.
_TransformersModule = ThunderModule


@Recipe.register("peft")
@Recipe.register("transformers")
class HFTransformers(BaseRecipe):
    """Makes sizes symbolic."""

    @classmethod
    def validate(cls, model: object) -> bool:
        bases = {(base.__module__.partition(".")[0], base.__name__) for base in type(model).__mro__}
        if bases.isdisjoint([("transformers", "PreTrainedModel"), ("peft", "PeftModel")]):
            raise ValueError(
                f"the recipe 'hf-transformers' needs a PreTrainedModel; got {type(model)}"
            )
        return True

    def setup_config(self) -> dict[str, Any]:
        # Each step of generation has a longer cache, which would compile again at fixed sizes.
        return {"cache": "symbolic values"}


_by_name: dict[str, type[Recipe]] = {"default": BaseRecipe, "hf-transformers": HFTransformers}


def get_recipes() -> list[str]:
    return list(_by_name)


def get_recipe_class(name: str) -> type[Recipe] | None:
    return _by_name.get(name)


def register_recipe(name: str, cls: type[Recipe]) -> None:
    if name == "auto":
        raise ValueError("'auto' chooses among the recipes, and cannot name one")
    if not (isinstance(cls, type) and issubclass(cls, Recipe)):
        raise TypeError(f"a recipe must be a subclass of thunder.Recipe; got {cls!r}")
    _by_name[name] = cls


def compile(
    fn: Callable[..., Any], recipe: Recipe | str = "auto", plugins: object = None, **settings: Any
) -> Any:
    """`jit` with a recipe's settings, which `settings` override."""
    if isinstance(recipe, Recipe):
        chosen = copy.copy(recipe)
    else:
        check_choice("recipe", recipe, ("auto", *_by_name))
        chosen = Recipe.get_for_model(fn) if recipe == "auto" else _by_name[recipe]()
    chosen.add_plugins(plugins)
    chosen.overrides = settings
    return chosen.apply(fn)
