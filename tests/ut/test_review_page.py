"""What a long review page costs."""

import gc
import runpy

from pypto_pro.tools import review

KERNEL = "@pl.jit\ndef k{0}(out: pl.Tensor[[1], pl.DT_INT64]):\n" + 8 * "    out[0] = out[0] * 3 + {0}\n"


def test_many_kernels_do_not_set_off_the_garbage_collector_again_and_again(tmp_path):
    file = tmp_path / "kernels.py"
    file.write_text("import pypto_pro.language as pl\n" + "".join(map(KERNEL.format, range(400))))
    compiled = [runpy.run_path(str(file))["k0"].compile_for()] * 400
    review.page("first", compiled[:1], [])  # which loads the template
    gc.collect()
    before = gc.get_stats()

    review.page("all", compiled, [])

    assert gc.isenabled()
    assert gc.get_stats()[1]["collections"] <= before[1]["collections"] + 1
