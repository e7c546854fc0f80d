import pytest

from scheduling.telemetry.sizing import Need, Size, elastic_ceiling, smaller_size
from tests.scheduling.engine.builders import mig_profiles

SIZES = [1000, 2000, 4000, 8000]
PROFILES = ["1g.10gb", "1g.20gb", "2g.20gb", "3g.40gb"]


@pytest.mark.parametrize(
    ("held", "need", "advice"),
    [
        (Size(1000), Need(80, 4000, 1), Size(125, "1g.10gb")),
        (Size(1000), Need(80, 9000, 1), Size(250, "1g.20gb")),
        (Size(1000), Need(200, 4000, 1), Size(250, "2g.20gb")),
        (Size(1000), Need(80, 60000, 1), None),
        (Size(1000), Need(900, 4000, 1), None),
        (Size(8000), Need(2700, 200000, 3), Size(4000)),
        (Size(8000), Need(400, 8000, 8), None),
        (Size(125, "1g.10gb"), Need(1, 100, 1), None),
    ],
)
def test_advice(held, need, advice):
    assert smaller_size(held, need, mig_profiles("H100-80GB"), SIZES, PROFILES) == advice


def test_a_model_without_mig_gets_no_profile():
    assert smaller_size(Size(2000), Need(10, 100, 1), {}, SIZES, PROFILES) == Size(1000)


def ceiling(current, busiest, floor=0, demand=0):
    return elastic_ceiling(
        granted=32000, current=current, busiest=busiest, floor=floor, demand=demand, headroom_percent=50
    )


def test_a_ceiling_falls_in_steps_and_settles_above_measured_use():
    steps = [32000]
    for _ in range(6):
        steps.append(ceiling(steps[-1], 4000))
    assert steps == [32000, 19000, 12000, 9000, 7000, 6000, 6000]


def test_a_ceiling_keeps_its_floor_and_rises_at_once_but_never_past_the_grant():
    assert ceiling(9000, 0, floor=8000) == ceiling(8000, 0, floor=8000) == 8000
    assert ceiling(6000, 4000, demand=20500) == 21000
    assert ceiling(6000, 4000, demand=90000) == 32000
