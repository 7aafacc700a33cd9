"""`torch_npu.contrib`, of which the emulated device has `transfer_to_npu`."""
