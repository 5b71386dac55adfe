"""A short soak, and the verdict that the long one relies on."""

from soak import growth, soak


def test_a_short_soak_is_flat():
    grown = soak(scans=100, requests=1000, seconds=600)
    grown.pop("card MiB", None)  # That of the whole card, which other tests are using.
    assert grown == {}


def test_a_steady_leak_fails_and_a_warm_up_or_one_spike_does_not():
    def samples(*threads):
        return [{"threads": count} for count in threads]

    assert growth(samples(*range(20, 30))) == {"threads": 6}
    assert growth(samples(10, 20, 30, 30, 31, 50, 30, 30, 30, 50)) == {}
