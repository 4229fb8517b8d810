import pytest

pytest.register_assert_rewrite("faults.fuzzing", "faults.real_merges", "faults.write_scenarios")
