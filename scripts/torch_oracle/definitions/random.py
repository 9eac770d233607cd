"""Random tensors and dropout."""

from .. import stand_ins
from ..problem import Definitions

DEFINITIONS: Definitions = {
    "uniform": stand_ins.uniform,
    "normal": stand_ins.normal,
    "dropout": stand_ins.dropout,
}
