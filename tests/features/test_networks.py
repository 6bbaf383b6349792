import pickle
import re
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from fewbits.features import CNN, DCT, Text

RESNET = "timm/resnet18.a1_in1k"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["I have lost my card", "My card has gone missing", "What is the exchange rate?", ""]


@pytest.fixture
def images(rng):
    return rng.integers(0, 256, (5, 32, 32, 3), np.uint8)


@pytest.fixture(scope="module")
def resnet():
    import timm

    return timm.create_model(f"hf-hub:{RESNET}", pretrained=True).eval()


@pytest.fixture
def own_module():
    import torch
    from torch import nn

    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(inplace=True), nn.BatchNorm2d(4), nn.Dropout())


def as_tensor(images):
    import torch

    return torch.from_numpy(images).permute(0, 3, 1, 2) / 255


@pytest.mark.parametrize(
    ("extractor", "module", "extra"), [(CNN(), "timm", "vision"), (Text(), "sentence_transformers", "text")]
)
def test_a_missing_extra_gives_the_line_that_installs_it(monkeypatch, extractor, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"pip install .*\[{extra}\]"):
        extractor.fit()


@pytest.mark.pretrained
@pytest.mark.parametrize("name", [RESNET, "resnet18.a1_in1k"])
def test_cnn_by_default_gives_what_timm_feeds_its_classifier(resnet, images, name):
    import timm
    import torch

    preprocess = timm.data.create_transform(**timm.data.resolve_model_data_config(resnet))
    batch = torch.stack([preprocess(Image.fromarray(image)) for image in images])
    with torch.no_grad():
        expected = resnet.forward_head(resnet.forward_features(batch), pre_logits=True)
    np.testing.assert_allclose(CNN(name, batch_size=2).transform(images), expected, atol=1e-4)


@pytest.mark.pretrained
def test_cnn_gives_a_named_layer_pooled_or_not(resnet, images):
    options = {"layer": "layer2", "size": 32, "mean": (0, 0, 0), "std": (1, 1, 1)}
    expected = resnet.layer2(
        resnet.layer1(resnet.maxpool(resnet.bn1(resnet.conv1(as_tensor(images))).relu()))
    )
    expected = expected.detach().numpy()
    for pool, reduced in [(None, expected), ("avg", expected.mean((2, 3))), ("max", expected.max((2, 3)))]:
        rows = CNN(RESNET, pool=pool, **options).transform(images)
        np.testing.assert_allclose(rows, reduced.reshape(5, -1), atol=1e-4)


@pytest.mark.pretrained
def test_cnn_loads_a_folder(resnet, images, tmp_path):
    import timm

    timm.models._hub.save_for_hf(resnet, tmp_path, safe_serialization=True)
    rows = CNN(tmp_path, size=32).transform(images)
    np.testing.assert_allclose(rows, CNN(resnet, size=32).transform(images), atol=1e-5)


@pytest.mark.pretrained
def test_an_own_module_is_read_before_later_layers_and_left_as_found(own_module, images):
    rows = CNN(own_module, layer="0", pool=None, size=32, mean=(0, 0, 0), std=(1, 1, 1)).transform(images)
    np.testing.assert_allclose(rows, own_module[0](as_tensor(images)).detach().flatten(1), atol=1e-5)
    whole = CNN(own_module, size=32)
    np.testing.assert_array_equal(
        whole.transform(images), pickle.loads(pickle.dumps(whole)).transform(images)
    )
    assert own_module.training
    assert not own_module[2].running_mean.any()


@pytest.mark.pretrained
def test_a_saved_own_module_must_be_given_again_unchanged(own_module, images):
    extractor = CNN(own_module, size=32)
    saved = replace(extractor.freeze())
    with pytest.raises(ValueError, match="features="):
        saved.transform(images)
    attached = saved.attach(CNN(own_module, size=32))
    np.testing.assert_array_equal(attached.transform(images), extractor.transform(images))
    with pytest.raises(ValueError, match="does not give the features"):
        saved.attach(DCT())
    own_module[0].weight.data *= 1.1
    with pytest.raises(ValueError, match="no longer gives"):
        saved.attach(CNN(own_module, size=32))


@pytest.mark.pretrained
@pytest.mark.parametrize(
    ("extractor", "message"),
    [
        (CNN("resnet81"), "no pretrained model 'resnet81'"),
        (CNN("resnet18.a1_in1"), "closest names are resnet18.a1_in1k"),
        (CNN(RESNET, layer="layer5"), "no layer 'layer5'.*layer4"),
        (CNN(RESNET, pool="mean"), "pool must be"),
        (CNN(3), "torch module"),
    ],
)
def test_cnn_names_a_bad_parameter(extractor, message):
    with pytest.raises(ValueError, match=message):
        extractor.fit()


@pytest.mark.pretrained
def test_text_matches_sentence_transformers():
    from sentence_transformers import SentenceTransformer

    model, extractor = SentenceTransformer(MINILM), Text(batch_size=1)
    rows = extractor.transform(np.array(TEXTS * 9))
    np.testing.assert_allclose(rows, model.encode(TEXTS * 9), atol=1e-5)
    assert rows[0] @ rows[1] > rows[0] @ rows[2] + 0.3
    np.testing.assert_allclose(Text(model, prompt="I have ").transform("lost my card"), rows[:1], atol=1e-5)
    assert extractor.transform([]).shape == (0, 384)
    with pytest.raises(ValueError, match="text 1 must be a string"):
        extractor.transform(["card", None])


@pytest.mark.pretrained
@pytest.mark.parametrize("extractor", [CNN(RESNET, size=32), Text(MINILM)], ids=["cnn", "text"])
def test_a_saved_model_is_pinned_and_checks_its_probe_at_first_use(extractor, images):
    frozen = extractor.freeze()
    inputs = TEXTS if frozen.takes == "text" else images
    assert re.fullmatch("[0-9a-f]{40}", frozen.revision)
    pickled = pickle.dumps(frozen)
    assert len(pickled) < 10_000
    np.testing.assert_allclose(pickle.loads(pickled).transform(inputs), frozen.transform(inputs), atol=1e-6)
    with pytest.raises(ValueError, match="no longer gives"):
        replace(frozen, probe=frozen.probe[::-1]).transform(inputs)


@pytest.mark.pretrained
def test_loading_a_text_model_draws_no_bar_off_a_terminal(capsys):
    Text(MINILM).fit()
    assert "Loading weights" not in capsys.readouterr().err
