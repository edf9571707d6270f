from .adaptive import adaptiveness as adaptiveness
from .batches import mean_and_error as mean_and_error
from .sweep_files import save_sweep as save_sweep
from .sweeping import sweep as sweep
from .theory import critical_bias as critical_bias
from .theory import fixed_points as fixed_points
from .trajectory import trajectories as trajectories
