from .classifier.answers.counting.results import Count as Count
from .classifier.answers.counting.results import Event as Event
from .classifier.answers.counting.results import Track as Track
from .classifier.answers.discovery import Discovery as Discovery
from .classifier.answers.estimate import Estimate as Estimate
from .classifier.answers.evaluation import Evaluation as Evaluation
from .classifier.answers.explaining import Explanation as Explanation
from .classifier.answers.objects.found import Found as Found
from .classifier.answers.objects.found import Sighting as Sighting
from .classifier.answers.prediction import Guess as Guess
from .classifier.answers.prediction import Prediction as Prediction
from .classifier.answers.results.lists import FoundObjects as FoundObjects
from .classifier.answers.results.lists import Predictions as Predictions
from .classifier.archives.job import Archived as Archived
from .classifier.model import Classifier as Classifier
from .config.files import load_config as load_config
from .data.photos.labels.source import Manifest as Manifest
from .errors import InputError as InputError
from .errors import KnoweError as KnoweError
from .errors import UnreadablePhoto as UnreadablePhoto
from .experiments.sessions.run import run as run
from .experiments.study.run import study as study
from .heads.head import Head as Head
from .heads.head import Lesson as Lesson
from .numerics import MASKED as MASKED

__version__: str
