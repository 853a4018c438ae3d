"""Made-up patients, of no medical meaning. The dearer a test, the more it tells."""

import numpy as np
import pyarrow as pa

# Each column's price, its mean among the well and among the ill, its spread and its decimals.
_COLUMNS = {
    "age": (0, 52, 60, 12, 0),
    "temperature": (2, 36.9, 37.6, 0.5, 1),
    "blood": (15, 7, 10, 1.7, 1),
    "x_ray": (60, 4, 6, 1, 1),
    "scan": (250, 4, 7, 1, 1),
}
PRICES = pa.table({"part": list(_COLUMNS), "cost": [f"${price}" for price, *_ in _COLUMNS.values()]})


def made_up_patients(count: int, seed: int) -> pa.Table:
    rng = np.random.default_rng(seed)
    is_ill = rng.random(count) < 0.3
    results = {
        name: rng.normal(np.where(is_ill, ill, well), spread).round(decimals)
        for name, (_, well, ill, spread, decimals) in _COLUMNS.items()
    }
    return pa.table(results | {"diagnosis": np.where(is_ill, "ill", "well")})


def as_ordered(patients: pa.Table) -> pa.Table:
    """The ill had most tests, and the well had few."""
    rng = np.random.default_rng(0)
    share_left_out = np.where(patients["diagnosis"].to_numpy() == "ill", 0.1, 0.6)
    for place, (name, (price, *_)) in enumerate(_COLUMNS.items()):
        if price:
            left_out = rng.random(len(patients)) < share_left_out
            patients = patients.set_column(place, name, pa.array(patients[name].to_numpy(), mask=left_out))
    return patients
