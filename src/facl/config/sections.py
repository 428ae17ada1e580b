"""The shared settings, grouped by concern. The defaults are the paper's, for CIFAR-100.

Stored runs are identified by the order, types and values of these fields. Never reorder them, and
mark each new field with `OMIT_IF_DEFAULT`.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from facl.config.validation import CommaSeparated, NoneFromText

MAX_IMAGE_SIZE = 1024

OMIT_IF_DEFAULT = object()  # `Annotated` metadata; see `Setting.omit_if_default`.

Fraction = Annotated[float, Field(ge=0, le=1)]
PositiveFraction = Annotated[float, Field(gt=0, le=1)]
AreaRange = Annotated[tuple[PositiveFraction, PositiveFraction], CommaSeparated]
Interpolation = Literal["bicubic", "bilinear", "nearest", "lanczos", "box", "hamming"]
Milestones = Annotated[tuple[Fraction, ...], CommaSeparated]


class Section(BaseModel):
    """A group of settings. Each attribute's docstring is its text in docs/settings.md."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )


class NetworkSettings(Section):
    """Network and preprocessing"""

    backbone: str = "resnet20"
    """A built-in network or a timm model; see [Backbones](backbones.md)."""
    pretrained: bool = False
    """Load the backbone's pretrained weights."""
    size: int = Field(default=32, ge=1, le=MAX_IMAGE_SIZE)
    """Input height and width, in pixels."""
    crop: PositiveFraction = 1.0
    """Side of the center crop, as a fraction of the image's shorter side."""
    stretch: bool = False
    """Crop that fraction of each side instead, which changes the aspect ratio."""
    mean: Annotated[tuple[Fraction, Fraction, Fraction], CommaSeparated] = (0.5071, 0.4867, 0.4408)
    """RGB mean for normalization."""
    std: Annotated[tuple[PositiveFloat, PositiveFloat, PositiveFloat], CommaSeparated] = (
        0.2675,
        0.2565,
        0.2761,
    )
    """RGB standard deviation for normalization."""
    views: Annotated[tuple[str, ...], CommaSeparated] = ("identity", "rot180+gbr")
    """Fixed transforms with their own prototypes. Each joins `identity`, `flip`, `rot90`,
    `rot180`, `rot270` or a channel order with `+`."""
    mirror: bool = False
    """Average the features of an image and of its horizontal flip."""
    interpolation: Annotated[Interpolation, OMIT_IF_DEFAULT] = "bicubic"
    """Resampling filter that resizes an image to `size`."""
    merge_tokens: Annotated[bool, OMIT_IF_DEFAULT] = False
    """Merge a vision transformer's similar patch tokens, which trades accuracy for speed; see
    [Backbones](backbones.md#token-merging)."""
    energy_pooling: Annotated[bool, OMIT_IF_DEFAULT] = False
    """Pool a ResNet's or quicknet's feature maps by their activation, and not uniformly; see
    [Backbones](backbones.md#energy-pooling)."""
    covariance_rank: Annotated[int, OMIT_IF_DEFAULT] = Field(default=0, ge=0, le=128)
    """Add the covariance of this many components of a ResNet's or quicknet's feature maps to the
    features; see [Backbones](backbones.md#covariance-pooling)."""
    int8: Annotated[bool, OMIT_IF_DEFAULT] = True
    """Run the saved encoder in int8 on a CPU, if it agrees with float32."""


class OptimizationSettings(Section):
    """Base training"""

    epochs: int = Field(default=600, ge=0)
    """Number of epochs; 0 keeps the backbone frozen."""
    count_passes: bool = False
    """Count `epochs` in backbone passes, so that a method with a costlier step takes fewer."""
    batch_size: int = Field(default=64, ge=1)
    """Images per step, over all processes. Base training needs at least 2."""
    optimizer: Literal["sgd", "adam", "muon"] = "sgd"
    """`sgd` uses Nesterov momentum. `muon` updates convolutions, and Adam the other parameters at
    a learning rate of 0.01 (0.0002 for the wide layers of `alice` and `sppr`)."""
    learning_rate: PositiveFloat = 0.1
    """Peak learning rate."""
    momentum: Fraction = 0.9
    """Momentum of `sgd` and `muon`."""
    weight_decay: float = Field(default=5e-4, ge=0)
    """L2 penalty of SGD and Adam."""
    schedule: Literal["cosine", "linear", "steps"] = "cosine"
    """Learning rate schedule."""
    milestones: Milestones = ()
    """Fractions of the run at which the `steps` schedule decays."""
    milestone_factor: Fraction = 0.1
    """Learning rate multiplier at each milestone."""
    warm_up: Fraction = 0.0
    """Fraction of the run over which the learning rate rises from a tenth of its peak."""
    precision: Literal["auto", "bf16", "float32"] = "auto"
    """`auto` selects bf16 where the hardware supports it."""


class SelectionSettings(Section):
    """Trained layers and images"""

    tuned_blocks: int = Field(default=0, ge=0)
    """Train only this many final blocks of a transformer, on cached tokens; 0 trains all layers."""
    crop_patches: int = Field(default=48, ge=0)
    """With `tuned_blocks`, patches per crop. A small crop has a third as many."""
    kept_change: Fraction = 1.0
    """Interpolation between the backbone's initial (0) and trained (1) weights."""
    max_training_photos: int = Field(default=0, ge=0)
    """Train on a class-balanced sample of this many images; 0 uses all."""
    max_class_photos: int = Field(default=0, ge=0)
    """Fit prototypes and scorer to this many images of each base class; 0 uses all."""
    held_out_photos: float = Field(default=0.0, ge=0, le=0.5)
    """Fraction of the images that is held out of training, for calibration."""
    held_out_classes: float = Field(default=0.0, ge=0, le=0.5)
    """Fraction of the classes that is held out of training, for calibration."""


class AugmentationSettings(Section):
    """Augmentation"""

    padding: int = Field(default=4, ge=0, le=MAX_IMAGE_SIZE)
    """Maximum shift of the classification crop, in pixels."""
    crop_area: Annotated[AreaRange | None, NoneFromText] = None
    """Minimum and maximum area fraction of a random resized crop, which replaces the shift."""
    resized_share: Fraction = 1.0
    """With `crop_area`, the fraction of crops that are resized. The others are shifted."""
    flip: bool = True
    """Flip crops horizontally with probability 0.5."""
    auto_augment: Fraction = 0.0
    """Probability of AutoAugment's CIFAR-10 policy on the classification crop."""
    cutout: int = Field(default=0, ge=0)
    """Side of the Cutout square in the classification crop, in pixels at the full `size`."""
    jitter_all: bool = False
    """Apply color jitter and grayscale to the classification crop too."""
    large_area: AreaRange = (0.9, 1.0)
    """Minimum and maximum area fraction of the query and key crops."""
    small_crops: int = Field(default=4, ge=0, le=64)
    """Number of small crops per image."""
    small_size: int = Field(default=18, ge=1, le=MAX_IMAGE_SIZE)
    """Side of a small crop, in pixels."""
    small_area: AreaRange = (0.2, 0.7)
    """Minimum and maximum area fraction of a small crop."""
    jitter_chance: Fraction = 0.8
    """Probability of color jitter on the contrastive crops."""
    grey_chance: Fraction = 0.2
    """Probability of grayscale on the contrastive crops."""
    training_scale: Annotated[PositiveFraction, OMIT_IF_DEFAULT] = 1.0
    """Side of the classification crop, as a fraction of `size`; see
    [Backbones](backbones.md#training-at-a-lower-resolution)."""
    full_size_fraction: Annotated[Fraction, OMIT_IF_DEFAULT] = 0.0
    """With `training_scale`, the final fraction of the steps, whose crops have the full `size`."""


class ObjectiveSettings(Section):
    """Objective"""

    one_view_each: bool = False
    """Use each image in one view per step instead of in all views."""
    logit_scale: PositiveFloat = 16.0
    """Scale of the cosine classifier's logits."""
    label_smoothing: Fraction = 0.0
    """Label smoothing of the classification loss."""
    mixing: bool = True
    """Enable feature mixing."""
    delta: Fraction = 0.5
    """Weight of a feature vector when it is mixed with its partner."""
    pairing: Literal["aug+aug", "ori+ori", "ori+aug", "aug+noise", "ori+noise"] = "aug+aug"
    """The views that feature mixing changes, then the source of their partners."""
    blend: Literal["none", "mixup", "cutmix", "mixup-or-cutmix", "manifold"] = "none"
    """Mixup, CutMix, either at random in each step, or Manifold Mixup on the classification
    crop."""
    blend_probability: Annotated[Fraction, OMIT_IF_DEFAULT] = 1.0
    """Probability that a step applies `blend`."""
    blend_alpha: PositiveFloat = 1.0
    """Parameter of the Beta distribution that `blend` samples."""
    contrast: Literal["paper", "released", "none"] = "paper"
    """The contrastive loss, as in the paper's text or in its released code."""
    query_weight: float = Field(default=0.2, ge=0)
    """Weight of the query crop's contrastive loss."""
    small_weight: float = Field(default=0.8, ge=0)
    """Weight of the small crops' contrastive loss."""
    temperature: PositiveFloat = 0.07
    """Temperature of the contrastive loss."""
    projection_size: int = Field(default=32, ge=1, le=2**16)
    """Output dimension of the projector."""
    queue_size: int = Field(default=8192, ge=1, le=2**20)
    """Number of keys in the memory bank."""
    key_momentum: Fraction = 0.995
    """Momentum of the key encoder's moving average."""
    planned_classes: int = Field(default=0, ge=0)
    """Number of classes that `fact` and `nc-fscil` reserve. It is raised to the benchmark's
    total, or in `train` to 5/3 of the base classes."""


class SessionSettings(Section):
    """Incremental sessions, in `bench`"""

    session_epochs: int = Field(default=0, ge=0)
    """Epochs on each session's images."""
    session_optimizer: Literal["sgd", "adam"] = "adam"
    """Optimizer in a session."""
    session_learning_rate: PositiveFloat = 1e-3
    """Learning rate in a session."""
    session_batch_size: int = Field(default=0, ge=0)
    """Images per step, at least 2; 0 uses one batch of all images."""
    session_weight_decay: float = Field(default=0.0, ge=0)
    """L2 penalty in a session."""
    session_milestones: Milestones = ()
    """Fractions of a session at which the learning rate is multiplied by 0.1."""
    session_row_rate: float = Field(default=0.01, ge=0)
    """Learning rate multiplier for the new classes' weights."""
    session_backbone_rate: float = Field(default=0.02, ge=0)
    """Learning rate multiplier for the backbone's last stage."""


class ScoringSettings(Section):
    """Scoring"""

    scorer: str = "cosine"
    """A [built-in scorer](scoring.md), or a `Scorer` in the entry point group `facl.scorers`."""
    shrinkage: PositiveFloat = 1.0
    """Shrinkage of the `whitened` scorer's covariance."""
    between_share: Fraction = 0.0
    """Weight of the between-class covariance in the `whitened` scorer."""
    depth_weight: float = Field(default=1.0, ge=0)
    """Scale of the intermediate features in the `whitened` scorer."""
    few_shot_boost: float = Field(default=1.0, ge=0)
    """Strength of the `whitened` scorer's correction for classes with few images."""
