import json
import os
import signal
from pathlib import Path

from sqlalchemy import update

from tcstream.demo.desk import SAMPLE
from tcstream.store.schema import model_parts
from tests.harness import FALLBACK, TEAMS, mail
from tests.servers import wait_for

INVOICE = "I was charged twice for my order. Please refund the payment to my card and send a correct invoice."


def versions(daemon):
    return json.loads(daemon.run("model", "list", "--json").stdout)


def test_with_no_model_all_is_held_and_a_label_delivers_once_and_teaches_at_once(daemon):
    id = daemon.start().wait_until(daemon.send(mail("Zorblat", "My zorblat is flimmering.")))
    assert daemon.metric("tcstream_held_messages") == 1
    assert daemon.http.get("/api/messages?state=held").status_code == 401
    daemon.label(id, "Returns")
    daemon.label(id, "Workshop")
    assert daemon.sink.one("Zorblat").recipient == "workshop@example.com"
    (daemon.folder / "next.eml").write_bytes(mail("Again", "The other zorblat has started flimmering too."))
    facts = json.loads(daemon.run("classify", daemon.folder / "next.eml", "--json").stdout)
    assert (facts["action"], facts["ranking"][0]["team"]) == ("hold", "Workshop")
    daemon.label(id, "Billing")
    daemon.stop()
    assert len(daemon.sink.deliveries) == 1
    assert json.loads(daemon.run("export").stdout)["label"] == "Billing"


def test_a_trained_desk_routes_its_first_message_and_holds_what_it_has_never_seen(trained):
    trained.start().send(mail("Charged twice", INVOICE))
    delivery = trained.sink.one("Charged twice")
    assert (delivery.recipient, delivery["X-Tcstream-Reason"]) == ("billing@example.com", "model")
    assert float(delivery["X-Tcstream-Confidence"]) > 0.9
    trained.wait_until(trained.send(mail("Quasar", "Photometry quasars redshift spectra")))


def test_unanswered_mail_goes_to_the_fallback_and_a_late_label_only_teaches(daemon):
    daemon.configure(routing={"hold": "1s"})
    id = daemon.start().send(mail("Late"))
    assert daemon.sink.one("Late").recipient == FALLBACK
    assert daemon.metric("tcstream_queue_messages", queue="review") == 1
    daemon.label(daemon.wait_until(id, "delivered"), "Billing")
    assert daemon.metric("tcstream_queue_messages") == 0


def test_looping_mail_is_stopped_on_its_third_pass(daemon):
    daemon.configure(routing={"hold": "0s"})
    raw = mail("Loop")
    daemon.start()
    for passes in (1, 2):
        daemon.send(raw)
        raw = wait_for(lambda passes=passes: daemon.sink.deliveries[passes - 1 :])[0].raw
    daemon.wait_until(daemon.send(raw))
    assert daemon.metric("tcstream_held_total", reason="loop") == 1


def test_a_reply_waits_with_its_parent_and_follows_the_answer(daemon):
    daemon.start()
    parent = daemon.send(mail("Question", Message_ID="<q@example.org>"))
    reply = daemon.send(mail("Re: Question", In_Reply_To="<q@example.org>"))
    stranger = daemon.send(mail("RE: Question", sender="other@example.net", In_Reply_To="<q@example.org>"))
    daemon.wait_until(reply)
    daemon.label(parent, "Returns")
    delivery = daemon.sink.one("Re: Question")
    assert (delivery.recipient, delivery["X-Tcstream-Reason"]) == ("returns@example.com", "thread")
    assert daemon.listed() == [stranger]


def test_a_new_topic_under_an_old_reference_does_not_inherit_the_team(daemon):
    [reports] = Path(__file__).parents[1].glob("**/reports")
    daemon.configure(rules=[{"name": "exports", "subject": "Export problem", "team": "Accounts"}])
    daemon.start().send((reports / "05-inline-reply.eml").read_bytes())
    daemon.sink.one("Re: Export problem")
    daemon.wait_until(daemon.send((reports / "10-new-topic-old-thread.eml").read_bytes()))
    assert daemon.metric("tcstream_held_total", reason="thread") == 0


def test_labels_start_a_retrain_that_survives_a_kill_swaps_in_live_and_releases_held_mail(daemon):
    daemon.start().wait_until(daemon.send(mail("Charged twice", INVOICE)))
    daemon.run("import", SAMPLE)
    os.kill(wait_for(lambda: daemon.workers().get("Trainer")), signal.SIGKILL)
    assert daemon.sink.one("Charged twice", seconds=120).recipient == "billing@example.com"
    assert daemon.metric("tcstream_retrains_total", outcome="failed") == 1
    assert versions(daemon)[0]["state"] == "running"


def test_a_suspension_is_named_in_the_log_and_in_the_trail_of_the_mail_that_it_holds(trained):
    trained.run("model", "pin")
    trained.start()
    ids = [
        trained.send(mail(f"Charged twice {word}", INVOICE)) for word in ("again", "today", "now", "sadly")
    ]
    for id in ids:
        trained.wait_until(id, "delivered")
    for id in ids:
        trained.api.post(
            "/api/corrections", json={"id": id, "team": "Returns", "final": True}
        ).raise_for_status()
    wait_for(lambda: '"suspended": ["Billing"]' in trained.log.read_text())
    held = trained.wait_until(trained.send(mail("VAT invoice", "Please send a VAT invoice for my payment.")))
    assert "the likeliest team is paused" in trained.api.get(f"/api/messages/{held}").text


def test_check_says_when_the_stored_model_cannot_run(trained):
    with trained.store() as store, store.writing() as connection:
        connection.execute(update(model_parts).values(data=b"damaged"))
    assert "model version 1, which is damaged" in trained.run("check", check=False).stdout


def test_a_rollback_reaches_the_running_daemon(trained):
    trained.start().run("train")
    wait_for(lambda: trained.metric("tcstream_model_version") == 2)
    trained.run("model", "rollback")
    wait_for(lambda: trained.metric("tcstream_model_version") == 1)
    assert [each["state"] for each in versions(trained)] == ["kept", "pinned"]


def test_observe_mode_then_one_team_live_then_the_stop_switch(trained):
    def goes_to(subject):
        trained.send(mail(subject, INVOICE))
        return trained.sink.one(subject).recipient

    trained.configure(routing={"mode": "observe"})
    trained.start().send(mail("Quasar", "Photometry quasars redshift spectra"))
    assert goes_to("Refund 1") == trained.sink.one("Quasar").recipient == FALLBACK
    observed = trained.sink.one("Refund 1")
    assert (observed["X-Tcstream-Team"], observed["X-Tcstream-Suggestion"]) == ("fallback", "billing")
    trained.reload(teams=TEAMS | {"Billing": TEAMS["Billing"] | {"live": True}})
    assert goes_to("Refund 2") == "billing@example.com"
    trained.run("pause")
    assert goes_to("Refund 3") == FALLBACK
    trained.run("resume")
    trained.config.write_text("this is not a config")
    trained.reload()
    assert goes_to("Refund 4") == "billing@example.com"
    assert trained.metric("tcstream_config_reloads_total", outcome="refused") == 1


def test_copy_mode_sends_nothing_even_when_answered(trained):
    trained.configure(routing={"mode": "copy"})
    trained.start().send(mail("Charged twice", INVOICE))
    trained.label(trained.wait_until(trained.send(mail("Quasar", "Photometry")), "recorded"), "Billing")
    trained.reload(routing={"mode": "live"})
    trained.send(mail("Live", INVOICE))
    assert trained.sink.deliveries == [trained.sink.one("Live")]


def test_the_model_does_not_route_to_a_human_only_team(trained):
    trained.configure(teams=TEAMS | {"Billing": TEAMS["Billing"] | {"human_only": True}})
    trained.start().wait_until(trained.send(mail("Charged twice", INVOICE)))
    assert trained.metric("tcstream_held_total", reason="human-only") == 1
