"""Published timings of the Ascend 950, rebuilt as kernels, to judge the estimates by."""
