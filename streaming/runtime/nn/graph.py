"""ONNX Runtime sessions, set up for many small graphs that share a process."""

from pathlib import Path

import onnxruntime as ort


def open_graph(path: Path) -> ort.InferenceSession:
    # The variable that the package sets comes too late if the program imported ONNX Runtime first.
    ort.disable_telemetry_events()
    options = ort.SessionOptions()
    # The engine hands streams and tiles to idle threads, which wastes less than a pool that spins.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # An arena for each graph would keep that graph's largest batch for ever.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    return ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
