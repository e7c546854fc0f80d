import json

import pytest

from scheduling.backends.metrics import exporters
from scheduling.backends.metrics.sources import SourceError, answer_parse
from scheduling.inventory.readings import Reading


def read(text):
    return exporters.gpus(exporters.parse(text))


@pytest.fixture
def sample(shared):
    return lambda name: (shared / "samples" / name).read_text()


def test_pod_labels(sample):
    gpus = read(sample("dcgm_pod_labels.prom"))
    assert [(gpu.subject[3:], gpu.reading) for gpu in gpus] == [
        (("node-a", "default", "dcgmproftester2"), Reading(0, 0)),
        (("node-a", "", ""), Reading(0, 0)),
        (("node-a", "", ""), Reading(0, 0)),
    ]


def test_old_spellings_tell_slices_of_one_card_apart(sample):
    gpus = read(sample("dcgm_mig_old_labels.prom"))
    assert [(gpu.subject.uuid[:12], *gpu.subject[1:3], gpu.subject.pod) for gpu in gpus] == [
        ("GPU-ed1353d6", "1", "3g.40gb", ""),
        ("GPU-ed1353d6", "2", "4g.40gb", ""),
        ("GPU-6043e4b2", "1", "3g.40gb", ""),
    ]
    assert {gpu.reading for gpu in gpus} == {Reading(0, 0, sliced=True)}


def test_the_sentinel_is_no_reading(sample):
    series = list(exporters.parse(sample("dcgm_blank_sentinel.prom")))
    assert [(one.name, one.value) for one in series] == [
        ("DCGM_FI_DEV_SM_CLOCK", 139),
        ("DCGM_FI_DEV_MEMORY_TEMP", None),
    ]
    assert [gpu.reading for gpu in exporters.gpus(series)] == [Reading()]


def test_the_workload_is_not_the_exporter(sample):
    gpus = read(sample("dcgm_exported_pod_series.txt"))
    assert [gpu.subject[3:] for gpu in gpus] == [("node-b", "default", "pod1"), ("node-b", "default", "pod2")]


@pytest.mark.parametrize(
    "value", ["[N/A]", "N/A", "NaN", "+Inf", "-1", "", "2147483634", "140737488355328", "101"]
)
def test_what_is_no_number_is_no_data_and_spares_the_rest(value):
    (gpu,) = read(
        f'DCGM_FI_DEV_GPU_UTIL{{UUID="a"}} {value}\nDCGM_FI_DEV_POWER_USAGE{{UUID="a"}} 70.5 1700000\n'
    )
    assert gpu.reading == Reading(power_w=70.5)


def test_a_scrape_cut_anywhere_never_gives_a_wrong_value():
    text = 'DCGM_FI_DEV_GPU_UTIL{UUID="a",pod="p"} 100\nDCGM_FI_DEV_GPU_UTIL{UUID="b",pod="p"} 100\n'
    assert {gpu.reading.compute for end in range(len(text) + 1) for gpu in read(text[:end])} == {100}


def test_a_broken_line_spares_the_others():
    text = '\ufeffDCGM_FI_DEV_FB_USED{UUID="a"} 5\r\nDCGM_FI_DEV_GPU_UTIL{UUID="a\r\nDCGM_X{=} 1\r\n'
    assert [gpu.reading for gpu in read(text)] == [Reading(memory_mib=5)]


def test_a_slice_ignores_the_whole_card_metrics():
    labels = '{UUID="a",GPU_I_ID="1",GPU_I_PROFILE="3g.40gb"}'
    whole_card = f"DCGM_FI_DEV_GPU_UTIL{labels} 0\nDCGM_FI_DEV_POWER_USAGE{labels} 300\n"
    assert read(whole_card)[0].reading == Reading(sliced=True)
    reading = read(f"{whole_card}DCGM_FI_PROF_GR_ENGINE_ACTIVE{labels} 0.33\n")[0].reading
    assert (reading.compute, reading.peak) == pytest.approx((33, 77))


@pytest.mark.parametrize(
    ("metric", "value", "fault"),
    [
        ("DCGM_FI_DEV_XID_ERRORS", 79, "xid_79"),
        ("DCGM_FI_DEV_XID_ERRORS", 43, ""),
        ("DCGM_FI_DEV_XID_ERRORS", 0, ""),
        ("DCGM_FI_DEV_ECC_DBE_VOL_TOTAL", 1, "ecc"),
        ("DCGM_FI_DEV_ECC_DBE_VOL_TOTAL", 2147483634, ""),
        ("DCGM_FI_DEV_ROW_REMAP_FAILURE", 1, "row_remap"),
    ],
)
def test_faults(metric, value, fault):
    assert read(f'{metric}{{UUID="a"}} {value}\n')[0].fault([43]) == fault


def test_a_range_from_prometheus_keeps_its_highest_point():
    result = {
        "metric": {"__name__": "DCGM_FI_DEV_GPU_UTIL", "UUID": "a"},
        "values": [[1, "3"], [2, "60"], [3, "NaN"]],
    }
    series = answer_parse(json.dumps({"status": "success", "data": {"result": [result]}}).encode())
    assert exporters.gpus(series)[0].reading.peak == 60


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b'{"status":"error","error":"bad"}', "refused the query: bad"),
        (b'{"status":"suc', "cut off"),
        (b"[]", "not from"),
    ],
)
def test_bad_answers_from_prometheus(body, message):
    with pytest.raises(SourceError, match=message):
        answer_parse(body)
