from cdcl_baselines.ranks import from_all as from_all
from cdcl_baselines.ranks import joined as joined
from cdcl_baselines.ranks import on_first as on_first
from cdcl_baselines.ranks import rank as rank
from cdcl_baselines.ranks import world as world
