import json
import shutil

from huggingface_hub import hf_hub_download

from tcstream.config import DEFAULT_ENCODER
from tcstream.demo.desk import SAMPLE
from tests.harness import mail
from tests.servers import wait_for


def test_an_encoder_damaged_after_training_is_replaced_by_words_and_stops_no_mail(daemon):
    (folder := daemon.folder / "encoder").mkdir()
    for file in ("tokenizer.json", "onnx/model_quantized.onnx"):
        shutil.copy(hf_hub_download(DEFAULT_ENCODER, file), folder)
    daemon.configure(model={"encoder": str(folder)})
    daemon.run("import", SAMPLE)
    assert json.loads(daemon.run("train", "--json").stdout)["encoder"]
    (folder / "model_quantized.onnx").write_text("damaged")
    daemon.start()
    wait_for(lambda: "a model version is now running" in daemon.log.read_text(), 120, "a model of words")
    daemon.send(mail("Invoice charged twice", "My card was charged twice for one invoice."))
    wait_for(lambda: daemon.sink.deliveries)
    assert daemon.sink.deliveries[0]["X-Tcstream-Reason"] == "model"
    assert "cannot be loaded" in daemon.log.read_text()
