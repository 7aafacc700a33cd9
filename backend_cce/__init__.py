"""Emits CCE C++ from IR, and builds it for the NPU or the CPU.

PYTEST_DONT_REWRITE, or `pytest.main` warns that it was imported too early to have its assertions rewritten.
"""
