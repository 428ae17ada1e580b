"""ALICE (Peng et al., ECCV 2022): an angular margin behind a projector, with blends as classes.

Departures: a blend of two images of one class is computed but not counted, so that shapes never
change; and a base prototype takes exactly the five images nearest to the class's mean.
"""

from facl.config.setting import Setting
from facl.methods.method import Method
from facl.methods.shared_settings import (
    CEC_BASE,
    COSINE,
)

METHOD = Method(
    name="alice",
    summary="an angular margin behind a projector, with blended pairs as extra classes",
    citation="Peng et al., Few-Shot Class-Incremental Learning from an Open-Set Perspective, ECCV "
    "2022",
    settings={
        **COSINE,
        "logit_scale": 30.0,
        "projection_size": 2048,
        "large_area": (0.2, 1.0),
        "small_crops": 0,
    },
    own={"margin": Setting(0.4, "The cosine margin", ge=0)},
    published={**CEC_BASE, "backbone": "resnet18-small", "learning_rate": 0.01},
    digits={"epochs": 8, "projection_size": 128, "large_area": (0.8, 1.0)},
    objective="facl.methods.alice.algorithm:AliceObjective",
    increment="facl.methods.alice.algorithm:Alice",
    reads_settings=("projection_size", "large_area", "jitter_chance", "grey_chance"),
    ignores_settings=(
        "padding",
        "resized_share",
        "auto_augment",
        "cutout",
        "jitter_all",
        "training_scale",
        "full_size_fraction",
    ),
)
