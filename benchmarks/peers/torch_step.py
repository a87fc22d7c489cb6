"""Training steps of GNMT's architecture in PyTorch."""

import time

import numpy as np
import torch
from serve import serve_jobs
from torch_model import TorchGNMT


def create_timer(vocabulary_size: int, model_settings: dict, batches_path: str):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.set_flush_denormal(True)
    torch.backends.cuda.matmul.allow_tf32 = True
    model = TorchGNMT(vocabulary_size, model_settings).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    id_tensors = [torch.from_numpy(ids).long().to(device) for ids in np.load(batches_path).values()]

    def time_job(thread_count: int, dtype: str) -> float:
        torch.set_num_threads(thread_count)
        start_time = time.perf_counter()
        for source, target in zip(id_tensors[::2], id_tensors[1::2], strict=True):
            with torch.autocast(device, torch.bfloat16, enabled=dtype == "bfloat16"):
                loss = model(source, target)
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 5.0)
            optimizer.step()
        loss.item()  # synchronizes with the device
        return time.perf_counter() - start_time

    return time_job


if __name__ == "__main__":
    serve_jobs(create_timer)
