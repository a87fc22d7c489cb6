"""GNMT's architecture on PyTorch's fused `nn.LSTM`, which has the same matmuls, a tanh on c and no clipping."""

import torch
from torch import nn


class TorchGNMT(nn.Module):
    def __init__(self, vocabulary_size: int, model_settings: dict) -> None:
        super().__init__()
        width = model_settings["width"]
        units = width if model_settings["wide_bidirectional"] else width // 2
        self.residuals_from = model_settings["residuals_from"]
        self.dropout = nn.Dropout(model_settings["dropout"])
        self.output_projection = nn.Linear(width, vocabulary_size)
        self.source_embedding, self.target_embedding = (nn.Embedding(vocabulary_size, width) for _ in range(2))
        if model_settings["share_embeddings"]:
            self.source_embedding.weight = self.target_embedding.weight = self.output_projection.weight
        self.encoder = nn.ModuleList([nn.LSTM(width, units, bidirectional=True), nn.LSTM(2 * units, width)])
        self.encoder.extend(nn.LSTM(width, width) for _ in range(model_settings["encoder_layers"] - 2))
        self.decoder = nn.ModuleList(
            nn.LSTM(2 * width if depth else width, width) for depth in range(model_settings["decoder_layers"])
        )
        self.query = nn.Linear(width, model_settings["attention_width"], bias=False)
        self.key = nn.Linear(width, model_settings["attention_width"])
        self.score_vector = nn.Parameter(
            torch.randn(model_settings["attention_width"]) / model_settings["attention_width"] ** 0.5
        )
        self.shortcut = nn.Linear(width, width, bias=False) if model_settings["context_to_softmax"] else None

    def encode(self, source: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """ids [batch, source] -> keys, values and the attention bias. Padded input is faster than packed input."""
        x = self.source_embedding(source.T)
        for depth, layer in enumerate(self.encoder, 1):
            m = layer(self.dropout(x))[0]
            x = x + m if depth >= self.residuals_from else m
        values = x.transpose(0, 1).contiguous()
        return self.key(values).unsqueeze(1), values, (source == 0).unsqueeze(1) * -1e4

    def compute_context(self, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, bias: torch.Tensor):
        """`queries` [batch, n, width] -> context vectors [batch, n, width]."""
        scores = torch.tanh(self.query(queries).unsqueeze(2) + keys) @ self.score_vector
        return (scores + bias).softmax(-1) @ values

    def forward(self, source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        """Return the label-smoothed cross-entropy."""
        memory = self.encode(source)
        x = self.decoder[0](self.dropout(self.target_embedding(target.T.roll(1, 0))))[0]
        context = self.dropout(self.compute_context(x.transpose(0, 1), *memory).transpose(0, 1))
        for depth, layer in enumerate(self.decoder[1:], 2):
            m = layer(torch.cat([self.dropout(x), context], -1))[0]
            x = x + m if depth >= self.residuals_from else m
        logits = self.output_projection(self.dropout(x + self.shortcut(context) if self.shortcut else x))
        return nn.functional.cross_entropy(
            logits.flatten(0, 1), target.T.flatten(), ignore_index=0, label_smoothing=0.1
        )
