"""The declaration of a method. It imports no PyTorch, so that listing methods is fast."""

from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from facl.config.setting import Settings

if TYPE_CHECKING:
    from facl.methods.session import Increment
    from facl.training.objective import Objective

FACL_OBJECTIVE = "facl.methods.facl.objective:FaclObjective"

# Disables FACL's proxy classes, mixing and contrast.
PLAIN: Settings = {"views": ("identity",), "mixing": False, "contrast": "none"}


@dataclass(frozen=True)
class Capabilities:
    """What a method requires and supports.

    Attributes:
        trains_in_sessions: Its later sessions run the training loop.
        has_fixed_scorer: Its class weights are meaningless to another scorer.
        trains_on_tokens: It can tune a transformer's last blocks on cached tokens.
        needs_trained_head: Scoring or later sessions use the objective's own parameters, so a
            frozen backbone is not enough.
        supports_ddp: Its loss can be computed on a part of the batch on each rank.
        supports_redraws: Removing the new classes restores the state after the base session, so
            that a run can score other draws of the shots.
    """

    trains_in_sessions: bool = False
    has_fixed_scorer: bool = False
    trains_on_tokens: bool = False
    needs_trained_head: bool = False
    supports_ddp: bool = True
    supports_redraws: bool = True


@dataclass(frozen=True)
class Method:
    """A method's name, settings and components.

    Attributes:
        name: The value of `--method`.
        summary: One line for `facl methods`.
        citation: The source.
        settings: The shared settings that define the method, applied over every recipe.
        own: Further `--set` keys, each with a default value or a `Setting`.
        published: Further settings under the `paper` recipe on CIFAR-100.
        digits: Further settings on the digits data set.
        objective: An `Objective` subclass, or its name as "module:Class".
        increment: An `Increment` subclass, or its name as "module:Class".
        stores: What it keeps between sessions, for `facl methods`.
        capabilities: What it requires and supports.
        reads_settings: Shared settings that it reads although FACL's matching component is off.
        ignores_settings: Shared settings that it never reads, and that a run therefore rejects.
    """

    name: str
    summary: str
    citation: str
    settings: Settings = field(default_factory=dict)
    own: Settings = field(default_factory=dict)
    published: Settings = field(default_factory=dict)
    digits: Settings = field(default_factory=dict)
    objective: "str | type[Objective]" = FACL_OBJECTIVE
    increment: "str | type[Increment]" = "facl.methods.session:Increment"
    stores: str = "a prototype for each class"
    capabilities: Capabilities = Capabilities()
    reads_settings: tuple[str, ...] = ()
    ignores_settings: tuple[str, ...] = ()

    def get_objective_class(self) -> "type[Objective]":
        return resolve_name(self.objective) if isinstance(self.objective, str) else self.objective

    def supports_facl_components(self) -> bool:
        """Return whether the method can train with several views, contrast and a blend."""
        is_facl = issubclass(self.get_objective_class(), resolve_name(FACL_OBJECTIVE))
        return is_facl and not self.capabilities.has_fixed_scorer

    def get_increment_class(self) -> "type[Increment]":
        return resolve_name(self.increment) if isinstance(self.increment, str) else self.increment
