"""The named recipes, each of which overrides the data set's defaults."""

from facl.config.setting import Settings

FINE_TUNED: Settings = {
    "backbone": "vit_small_patch14_dinov2.lvd142m",
    "pretrained": True,
    "size": 224,
    "views": ("identity",),
    "epochs": 5,
    "batch_size": 32,
    "optimizer": "adam",
    "schedule": "cosine",
    "learning_rate": 2e-4,
    "weight_decay": 0.0,
    "tuned_blocks": 2,
    "kept_change": 0.4,
    "max_training_photos": 4000,
    "held_out_photos": 0.1,
    "held_out_classes": 0.1,
    "mixing": False,
    "small_crops": 0,
    "query_weight": 0.5,
    "projection_size": 128,
    "queue_size": 512,
    "key_momentum": 0.99,
    "scorer": "whitened",
    "few_shot_boost": 0.5,
}

PRETRAINED: Settings = {
    **FINE_TUNED,
    "epochs": 0,
    "max_class_photos": 50,
    "depth_weight": 0.6,
    "few_shot_boost": 1.0,
}

# Tuning every layer briefly corrects a shift in the images' domain, such as a low resolution.
ADAPTED: Settings = {
    **PRETRAINED,
    "backbone": "beitv2_base_patch16_224.in1k_ft_in22k",
    "epochs": 1,
    "batch_size": 8,
    "learning_rate": 2e-5,
    "warm_up": 0.1,
    "tuned_blocks": 0,
    "kept_change": 1.0,
    "max_training_photos": 1440,
    "max_class_photos": 30,
    "held_out_classes": 0.2,
    "contrast": "none",
    "shrinkage": 3.0,
    "between_share": 0.1,
    "depth_weight": 0.3,
    "few_shot_boost": 1.5,
}

MUON: Settings = {
    "optimizer": "muon",
    "learning_rate": 0.1,
    "momentum": 0.7,
    "weight_decay": 0.0,
    "schedule": "linear",
}

SHORT: Settings = {**MUON, "backbone": "resnet20", "epochs": 9, "count_passes": True, "padding": 2}

FAST: Settings = {
    **MUON,
    "backbone": "quicknet",
    "mirror": True,
    "epochs": 22,
    "batch_size": 256,
    "max_class_photos": 200,
    "held_out_photos": 0.02,
    "padding": 2,
    "one_view_each": True,
    "label_smoothing": 0.1,
    "mixing": False,
    "contrast": "none",
    "scorer": "whitened",
    "between_share": 0.3,
    "few_shot_boost": 5.0,
}

BEST: Settings = {**FAST, "epochs": 200, "padding": 4, "cutout": 12}

# The standard CUB-200 protocol starts from ImageNet weights, which Muon would rescale.
FROM_IMAGENET: Settings = {
    "backbone": "resnet18.tv_in1k",
    "optimizer": "sgd",
    "learning_rate": 0.005,
    "momentum": 0.9,
    "weight_decay": 5e-4,
    "batch_size": 64,
    "crop_area": (0.35, 1.0),
    "held_out_photos": 0.05,
}

# On ImageNet weights, the features of the transformed view lower the accuracy.
CUB200_FAST: Settings = {
    **FROM_IMAGENET,
    "epochs": 5,
    "views": ("identity",),
    "energy_pooling": True,
    "covariance_rank": 64,
    "shrinkage": 3.0,
    "between_share": 0.0,
    "depth_weight": 0.4,
    "few_shot_boost": 2.0,
}

RECIPES: dict[str, Settings] = {
    "paper": {},
    "fast": FAST,
    "best": BEST,
    "short": SHORT,
    "pretrained": PRETRAINED,
    "adapted": ADAPTED,
    "train": FINE_TUNED,
}

# By (recipe name, data set kind); applied after the recipe.
DATASET_OVERRIDES: dict[tuple[str, str], Settings] = {
    ("best", "cifar100"): {
        "backbone": "quicknet-deep",
        "epochs": 45,
        "batch_size": 384,
        "padding": 3,
        "cutout": 0,
        "blend": "mixup-or-cutmix",
        "blend_probability": 0.6,
        "training_scale": 0.75,
        "full_size_fraction": 0.35,
        "covariance_rank": 48,
        "shrinkage": 3.0,
        "depth_weight": 0.6,
    },
    ("fast", "digits"): {"size": 16, "mirror": False, "epochs": 8, "batch_size": 64, "padding": 1},
    ("best", "digits"): {
        "size": 16,
        "mirror": False,
        "epochs": 40,
        "batch_size": 64,
        "padding": 1,
        "cutout": 0,
    },
    ("short", "digits"): {"epochs": 30, "padding": 1},
    ("fast", "mini-imagenet"): {"crop_area": (0.35, 1.0)},
    ("best", "mini-imagenet"): {
        "backbone": "quicknet-deep",
        "epochs": 25,
        "crop": 1.0,
        "crop_area": (0.35, 1.0),
        "cutout": 0,
        "blend": "mixup-or-cutmix",
        "blend_probability": 0.35,
        "training_scale": 2 / 3,
        "full_size_fraction": 0.16,
        "depth_weight": 0.6,
        "few_shot_boost": 6.5,
    },
    ("short", "mini-imagenet"): {"backbone": "resnet18", "crop_area": (0.35, 1.0)},
    ("fast", "cub200"): CUB200_FAST,
    ("best", "cub200"): {**CUB200_FAST, "cutout": 0},
    ("short", "cub200"): FROM_IMAGENET,
    ("pretrained", "cub200"): {"depth_weight": 0.0, "between_share": 0.1, "few_shot_boost": 1.5},
    ("best", "folder"): {
        "size": 64,
        "batch_size": 64,
        "crop_area": (0.2, 1.0),
        "held_out_photos": 0.1,
    },
    ("fast", "folder"): {
        "size": 64,
        "batch_size": 64,
        "crop_area": (0.35, 1.0),
        "held_out_photos": 0.1,
    },
}
