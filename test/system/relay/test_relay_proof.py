"""Each line reaches the centre once, in order within its class, whatever happens on the way."""
import os

import pytest

from harness.relay_proof import Proof

TORTURE = bool(os.environ.get("TORTURE"))


@pytest.mark.torture
@pytest.mark.timeout(900)
@pytest.mark.parametrize("seed", range(5 if TORTURE else 1))
@pytest.mark.parametrize("has_disks", [False, True], ids=["kills", "power_cuts"])
def test_three_devices_a_relay_and_a_centre(fleet, seed, has_disks):
    proof = Proof(fleet, seed * 2 + has_disks, has_disks=has_disks)
    proof.run(150 if TORTURE else 25)
    proof.check()
