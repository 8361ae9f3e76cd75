from .agents.modality import ModalityAgent as ModalityAgent
from .agents.output import OutputAgent as OutputAgent
from .errors import InputError as InputError
from .model import SelfTeachingModel as SelfTeachingModel
from .stimuli.environment import Environment as Environment
from .stimuli.environment import Stimuli as Stimuli
from .stimuli.lookup import environments as environments
from .stimuli.lookup import make_environment as make_environment
