import os
import sys

if __name__ == "__main__":
    # numpy's BLAS, which does the matmuls of Triton's interpreter, reads these on import.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    # With a target set, there would be an npu device, and tensors on the CPU would be refused.
    os.environ.pop("PYPTO_PRO_TARGET", None)

    from benchmarks.cli import main

    sys.exit(main())
