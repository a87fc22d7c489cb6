"""Beam search of GNMT's architecture in PyTorch with dynamic int8 and random weights, for a fixed number of steps.

The encoder uses the fused quantized LSTM. Each decoder layer is one quantized matmul per step. The attention keys are
computed once and broadcast over the hypotheses, and top-k runs per hypothesis before it runs per sentence.
"""

import time
from concurrent.futures import ThreadPoolExecutor

import torch
from serve import serve_jobs
from torch import nn
from torch_model import TorchGNMT


class BeamSearchModel(TorchGNMT):
    def __init__(self, vocabulary_size: int, model_settings: dict) -> None:
        super().__init__(vocabulary_size, model_settings)
        self.width = model_settings["width"]
        self.decoder = nn.ModuleList(nn.Linear(lstm.input_size + self.width, 4 * self.width) for lstm in self.decoder)

    @torch.inference_mode()
    def run_beam_search(self, source: torch.Tensor, step_count: int, beam_size: int) -> torch.Tensor:
        memory, batch_size = self.encode(source), len(source)
        zeros = torch.zeros(batch_size * beam_size, self.width)
        state = [(zeros, zeros)] * len(self.decoder)
        piece_ids = torch.zeros(batch_size * beam_size, dtype=torch.long)
        scores, offsets = torch.zeros(batch_size, beam_size, 1), torch.arange(batch_size).unsqueeze(1) * beam_size
        scores[:, 1:] = -1e9
        backpointers = []
        for _ in range(step_count):
            x = self.target_embedding(piece_ids)
            context: list[torch.Tensor] = []
            for depth, layer in enumerate(self.decoder):
                m, c = state[depth]
                gates = layer(torch.cat([x, m, *context], 1))
                i, f, o = gates[:, : 3 * self.width].sigmoid().chunk(3, 1)
                c = torch.addcmul(c * f, i, gates[:, 3 * self.width :].tanh()).clamp_(-1, 1)
                state[depth] = m, c = c * o, c
                x = (x + m).clamp_(-1, 1) if depth + 1 >= self.residuals_from else m
                if depth == 0:
                    context = [self.compute_context(x.view(batch_size, beam_size, -1), *memory).flatten(0, 1)]
            logits = self.output_projection(x + self.shortcut(context[0]) if self.shortcut else x)
            top_scores, top_ids = logits.log_softmax(1).topk(beam_size)
            scores, flat_indices = (scores + top_scores.view(batch_size, beam_size, -1)).flatten(1).topk(beam_size)
            scores, parent_indices = scores.unsqueeze(2), (flat_indices // beam_size + offsets).flatten()
            piece_ids = top_ids.view(batch_size, -1).gather(1, flat_indices).flatten()
            state = [(m.index_select(0, parent_indices), c.index_select(0, parent_indices)) for m, c in state]
            backpointers += [parent_indices, piece_ids]
        return torch.stack(backpointers)


def create_timer(vocabulary_size: int, model_settings: dict, beam_size: int):
    model = BeamSearchModel(vocabulary_size, model_settings).eval()
    torch.ao.quantization.quantize_dynamic(model, {nn.LSTM, nn.Linear}, torch.qint8, inplace=True)

    def time_job(batches: list[tuple[list[int], int]], worker_count: int, thread_count: int) -> float:
        requests = [
            (torch.randint(1, vocabulary_size, (len(lengths), max(lengths))), step_count)
            for lengths, step_count in batches
        ]
        with ThreadPoolExecutor(worker_count, initializer=torch.set_num_threads, initargs=(thread_count,)) as pool:
            start_time = time.perf_counter()
            list(pool.map(lambda request: model.run_beam_search(*request, beam_size), requests))
            return time.perf_counter() - start_time

    return time_job


if __name__ == "__main__":
    serve_jobs(create_timer)
