"""Every setting, with its default and range. `docs/reproducing/settings.md` explains each."""

from dataclasses import dataclass

from knowe_jax.config.settings import Settings, setting

MOST_STEPS_PER_CALL = 256


@dataclass(frozen=True)
class DataSettings(Settings):
    source: str = "cifar100"
    path: str = ""
    validation: float = setting(0.0, at_least=0, below=1)
    train_per_class: int = setting(0, at_least=0)
    test_per_class: int = setting(0, at_least=0)
    image_size: int = setting(0, at_least=0)
    tfds_name: str = ""
    train_split: str = "train"
    test_split: str = "test"
    image_key: str = "image"
    fine_key: str = "label"
    coarse_key: str = "coarse_label"
    mapping: str = ""
    stream: bool = False
    crop: float = setting(1.0, above=0, at_most=1)
    mirror: bool = False


@dataclass(frozen=True)
class EncoderSettings(Settings):
    name: str = "resnet12"
    widths: tuple[int, ...] = setting((32, 64, 128, 256), at_least=1)
    pretrained: bool = False
    image_size: int = setting(0, at_least=0)
    mirror: bool = False
    crop: float = setting(0.0, at_least=0, at_most=1)
    texture: bool = False


@dataclass(frozen=True)
class PretrainSettings(Settings):
    epochs: int = setting(200, at_least=1)
    batch_size: int = setting(128, at_least=2)
    learning_rate: float = setting(0.03, above=0)
    warmup_epochs: float = setting(0.0, at_least=0)
    schedule: str = setting("cosine", choices=("cosine", "linear"))
    restart_epochs: int = setting(20, at_least=0)
    momentum: float = setting(0.9, at_least=0, below=1)
    weight_decay: float = setting(1e-4, at_least=0)
    muon_rate: float = setting(0.0, at_least=0)
    muon_decay: float = setting(0.05, at_least=0)
    muon_steps: int = setting(5, at_least=1, at_most=20)
    projection_dim: int = setting(128, at_least=2)
    projector_width: int = setting(0, at_least=0)
    loss: str = setting("ancor", choices=("ancor", "soft", "maskcon", "none", "linear"))
    coarse_weight: float = setting(1.0, at_least=0)
    temperature: float = setting(0.2, above=0)
    angular: bool = True
    target_temperature: float = setting(0.05, above=0)
    soft_weight: float = setting(0.8, at_least=0, at_most=1)
    queue_size: int = setting(2048, at_least=1)
    key_momentum: float = setting(0.999, at_least=0, at_most=1)
    key_groups: int = setting(4, at_least=1)
    min_crop_area: float = setting(0.2, above=0, at_most=1)
    shift: int = setting(0, at_least=0, at_most=128)
    flip: bool = True
    jitter: float = setting(0.0, at_least=0, at_most=1)
    greyscale: float = setting(0.0, at_least=0, at_most=1)
    blur: float = setting(0.0, at_least=0, at_most=1)
    distort_keys: bool = True
    smoothing: float = setting(0.1, at_least=0, below=1)
    cutmix: float = setting(0.0, at_least=0, at_most=1)


@dataclass(frozen=True)
class CoarseHeadSettings(Settings):
    epochs: int = setting(200, at_least=1)
    min_steps: int = setting(1000, at_least=0)
    batch_size: int = setting(256, at_least=1)
    learning_rate: float = setting(0.12, above=0)
    momentum: float = setting(0.9, at_least=0, below=1)
    weight_decay: float = setting(5e-4, at_least=0)


@dataclass(frozen=True)
class SessionSettings(Settings):
    ways: int = setting(10, at_least=1)
    shots: int = setting(5, at_least=1)
    queries: int = setting(15, at_least=0)
    order: str = setting("random", choices=("random", "index"))
    limit: int = setting(-1, at_least=-1)
    base_passes: int = setting(0, at_least=0, at_most=200)
    augment_support: bool = False
    padding: int = setting(4, at_least=0, at_most=128)
    base_classes: int = setting(0, at_least=0)
    lists: str = ""


@dataclass(frozen=True)
class HeadSettings(Settings):
    temperature: float = setting(0.5, above=0)
    steps: int = setting(200, at_least=1)
    learning_rate: float = setting(0.1, above=0)
    momentum: float = setting(0.9, at_least=0, below=1)
    weight_decay: float = setting(5e-4, at_least=0)


@dataclass(frozen=True)
class TuningSettings(Settings):
    learning_rate: float = setting(0.001, above=0)
    steps: int = setting(0, at_least=0)


@dataclass(frozen=True)
class LwfSettings(Settings):
    weight: float = setting(0.9, at_least=0, at_most=1)
    temperature: float = setting(2.0, above=0)


@dataclass(frozen=True)
class SubspaceSettings(Settings):
    alpha: float = setting(0.1, at_least=0)
    beta: float = setting(1e-3, at_least=0)


@dataclass(frozen=True)
class ParentFirstSettings(Settings):
    caution: float = setting(0.0, at_least=-20, at_most=20)
    whiten: bool = True
    subclusters: int = setting(48, at_least=0)
    axes: int = setting(32, at_least=0)
    estimate_untaught: bool = True
    feedback: bool = True
    neighbourhoods: int = setting(0, at_least=0, at_most=2048)

    def __repr__(self) -> str:
        """Saved sessions are filed under this, so a part that is off must not show."""
        shown = {k: v for k, v in self.flat().items() if k != "neighbourhoods" or v}
        return f"ParentFirstSettings({', '.join(f'{k}={v!r}' for k, v in shown.items())})"


@dataclass(frozen=True)
class TreeSettings(Settings):
    caution: float = setting(0.0, at_least=-20, at_most=20)
    complete: bool = False


@dataclass(frozen=True)
class StudySettings(Settings):
    scenario: str = setting("class-incremental", choices=("class-incremental", "lifelong", "mixed"))
    tasks: int = setting(0, at_least=0)
    labels: str = setting("usual", choices=("usual", "fine", "coarse"))
    epochs: int = setting(5, at_least=1)
    batch_size: int = setting(256, at_least=1)
    linear_rate: float = setting(0.01, above=0)
    normalised_rate: float = setting(0.1, above=0)
    momentum: float = setting(0.9, at_least=0, below=1)
    clip: float = setting(10.0, above=0)
    samples: tuple[int, ...] = setting((100, 200, 500, 1000), at_least=0)
    drift_images: int = setting(32, at_least=0)


@dataclass(frozen=True)
class HeadConfig(Settings):
    """The sections that a head is built from. A photo model has only these."""

    coarse_head: CoarseHeadSettings = setting(CoarseHeadSettings())
    head: HeadSettings = setting(HeadSettings())
    parent_first: ParentFirstSettings = setting(ParentFirstSettings())
    tree: TreeSettings = setting(TreeSettings())


@dataclass(frozen=True)
class Config(Settings):
    methods: tuple[str, ...] = ("knowe", "parent-first")
    heads: tuple[str, ...] = ("all",)
    seeds: tuple[int, ...] = setting((0, 1, 2, 3, 4), at_least=0, below=2**31)
    base_seed: int = setting(0, at_least=0, below=2**31)
    checkpoint_seconds: float = setting(60.0, at_least=0)
    decoding_processes: int = setting(0, at_least=0)
    steps_per_call: int = setting(0, at_least=0, at_most=MOST_STEPS_PER_CALL)
    deterministic: bool = False
    data: DataSettings = setting(DataSettings())
    encoder: EncoderSettings = setting(EncoderSettings())
    pretrain: PretrainSettings = setting(PretrainSettings())
    coarse_head: CoarseHeadSettings = setting(CoarseHeadSettings())
    sessions: SessionSettings = setting(SessionSettings())
    head: HeadSettings = setting(HeadSettings())
    tuning: TuningSettings = setting(TuningSettings())
    lwf: LwfSettings = setting(LwfSettings())
    subspace: SubspaceSettings = setting(SubspaceSettings())
    parent_first: ParentFirstSettings = setting(ParentFirstSettings())
    study: StudySettings = setting(StudySettings())
    tree: TreeSettings = setting(TreeSettings())

    @property
    def head_config(self) -> HeadConfig:
        return HeadConfig(self.coarse_head, self.head, self.parent_first, self.tree)
