import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
import safetensors.torch
import torch
import transformers

import toy
from docsieve import DocsieveError
from docsieve.encoder.bert import Bert, encoder_size
from docsieve.encoder.onnx_encoder import OnnxEncoder, measure_ranges
from docsieve.encoder.runtimes import load_encoder
from docsieve.encoder.tokens import Tokenizer, TokenLists
from docsieve.encoder.torch_encoder import TorchEncoder
from docsieve.encoder.torch_model import Encoder
from docsieve.store.location import Location

TEXTS = pa.array([row["text"] for row in toy.hard_rows(24)], pa.large_string())
ROWS = np.arange(len(TEXTS))
SIZES = {"num_hidden_layers": 3, "hidden_size": 32, "num_attention_heads": 2, "max_position_embeddings": 70}


def write(folder, kind):
    """With weights large enough that every term of a layer shows in the result."""
    toy.write_encoder(folder)
    config = transformers.AutoConfig.for_model(kind, vocab_size=200, intermediate_size=48, hidden_dim=48, **SIZES)
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(config)
    with torch.no_grad():
        for weight in model.parameters():
            weight += 0.1 * torch.randn_like(weight)
    model.save_pretrained(folder)
    return Location.of(folder)


def tokens_of(folder, most=64):
    return TokenLists.of(Tokenizer(folder, most).ids(TEXTS))


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return write(tmp_path_factory.mktemp("bert"), "bert")


@pytest.mark.parametrize("runtime", [OnnxEncoder, TorchEncoder])
@pytest.mark.parametrize(
    ("kind", "pooling"), [("bert", "mean"), ("roberta", "cls"), ("distilbert", "mean"), ("mpnet", "mean")]
)
def test_every_exit_equals_transformers_on_that_prefix_and_layer(runtime, kind, pooling, tmp_path):
    folder = Location.of(tmp_path / "saved")
    Encoder(write(tmp_path, kind)).save(folder)
    assert encoder_size(folder) == (32, 3)
    plain, read = Encoder(folder), runtime(folder).reader(tokens_of(folder), pooling)
    # In this order, texts go on from kept states, start again on more tokens, and start again on fewer layers.
    for rows, size, layer in [(ROWS, 16, 1), (ROWS[::2], 16, 3), (ROWS, 32, 2), (ROWS[5:], None, 3)]:
        with torch.no_grad():
            (expected,) = plain.pooled(tokens_of(folder, size or 64), rows, pooling, [layer])
        np.testing.assert_allclose(read(rows, size, layer), expected.cpu(), atol=2e-4)


@pytest.mark.parametrize("runtime", [OnnxEncoder, TorchEncoder])
def test_an_encoder_without_a_usage_file_pools_its_exits_as_it_does_its_last_layer(runtime, bert):
    tokens, plain = tokens_of(bert), Encoder(bert)
    ids = torch.from_numpy(tokens.padded(ROWS[:1], 0)[0]).to(plain.device)
    expected = plain.model(ids, output_hidden_states=True).hidden_states[1][:, 0].detach().cpu()
    np.testing.assert_allclose(runtime(bert).reader(tokens, "cls")(ROWS[:1], None, 1), expected, atol=2e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_checkpoint_in_half_precision_with_the_old_names_runs_as_in_transformers(dtype, tmp_path):
    folder, file = write(tmp_path, "bert"), tmp_path / "model.safetensors"
    renamed = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): tensor.to(dtype)
        for name, tensor in safetensors.torch.load(file.read_bytes()).items()
    }
    safetensors.torch.save_file(renamed, file)
    found = OnnxEncoder(folder).reader(tokens_of(folder), "mean")(ROWS, None, 3)
    np.testing.assert_allclose(found, Encoder(folder).encode(tokens_of(folder), "mean"), atol=2e-4)


@pytest.mark.parametrize("kind", ["bert", "mpnet"])
def test_int8_is_close_to_fp32_and_the_same_to_the_bit_in_any_batch(kind, tmp_path):
    bert = write(tmp_path, kind)
    tokens = tokens_of(bert)
    int8 = OnnxEncoder(bert, measure_ranges(bert, tokens.take(ROWS[:12])))
    exact, together = (runtime.reader(tokens, "mean")(ROWS, None, 3) for runtime in (OnnxEncoder(bert), int8))
    assert 0 < np.linalg.norm(together - exact) < 0.1 * np.linalg.norm(exact - exact.mean(axis=0))
    alone = [int8.reader(tokens.take(ROWS[[row]]), "mean")(ROWS[:1], None, 3)[0] for row in ROWS]
    np.testing.assert_array_equal(alone, together)


def test_another_architecture_runs_through_transformers(tmp_path):
    folder = write(tmp_path, "electra")
    found = load_encoder(folder).reader(tokens_of(folder), "mean")(ROWS, 16, 3)
    np.testing.assert_allclose(found, Encoder(folder).encode(tokens_of(folder, 16), "mean"), atol=1e-5)


def test_without_torch_another_architecture_names_the_full_install(tmp_path, monkeypatch):
    folder = write(tmp_path, "electra")
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(DocsieveError, match="needs the full install"):
        load_encoder(folder)


def test_mpnets_attention_bias_equals_transformers_at_every_distance(tmp_path):
    folder = write(tmp_path, "mpnet")
    expected = Encoder(folder).model.cpu().encoder.compute_position_bias(torch.zeros(1, 300, 32))
    np.testing.assert_array_equal(Bert.read(folder).attention_bias(300), expected.detach())


def test_threads_may_be_the_first_to_use_an_encoder_whose_folder_is_gone(tmp_path):
    folder = write(tmp_path / "encoder", "bert")
    tokens, runtime = tokens_of(folder), OnnxEncoder(folder)
    expected = OnnxEncoder(folder).reader(tokens, "mean")(ROWS, None, 3)
    folder.remove()
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: runtime.reader(tokens, "mean")(ROWS, None, 3), range(4)):
            np.testing.assert_array_equal(found, expected)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_fp16_on_a_gpu_is_close_to_fp32(bert):
    half, full = (
        TorchEncoder(bert, half=half).reader(tokens_of(bert), "mean")(ROWS, None, 3) for half in (True, False)
    )
    assert 0 < np.abs(half - full).max() < 0.02


def test_an_excerpt_keeps_the_opening_a_later_span_and_the_closing_token():
    tokens = TokenLists.of(pa.array([range(10), range(20, 24)], pa.large_list(pa.int32())))
    ids, mask = tokens.excerpts(6, np.array([2, 2]), np.array([3, 0])).padded(np.arange(2), -1)
    assert ids.tolist() == [[0, 1, 5, 6, 7, 9], [20, 21, 22, 23, -1, -1]]
    assert mask.sum() == 10
