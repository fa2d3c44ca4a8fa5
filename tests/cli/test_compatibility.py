"""Every JSON field that pi-ensemble's users read is there."""


def has(record, fields):
    return set(fields.split()) <= set(record)


def test_the_fields_of_each_command(project):
    run = project.json
    assert has(run("note", "Use", "UTC", "--from", "pi"), "ts action from type body")
    sent = run("send", "claude", "Review", "--from", "pi")
    assert has(sent, "ts action from to type body messageId")
    message = sent["messageId"]
    acked = run("ack", message, "--from", "claude", "--body", "on it")
    assert has(acked, "ts action from messageId body")
    assert has(run("claim", "a.py", "--agent", "pi"), "ts action agent path force")

    forced = run("claim", "a.py", "--agent", "codex", "--force")
    assert (forced["action"], forced["previous"]["agent"]) == ("claim_update", "pi")
    assert has(run("claims")["a.py"], "agent since previous")
    status, overview = run("status"), run("overview")
    assert has(status, "root version agents worktrees")
    counts = "agent pending unread stale lastReadAt oldestPendingAt newestPendingAt state"
    assert has(status["agents"][0], counts)
    assert has(overview, "root version agents pending unread stale claims openMessages recent")
    assert has(overview["claims"][0], "path agent since")
    assert has(overview["recent"][0], "ts action summary record")
    assert has(run("release", "a.py", "--agent", "codex"), "ts action agent path previous force")

    reply = run("send", "pi", "ok", "--from", "claude", "--type", "result", "--reply-to", message)
    first, second = run("messages")
    assert has(first, "messageId ts from to type body replyTo status ackedBy doneBy doneAt events")
    assert [event["action"] for event in first["events"]] == ["send", "ack", "reply", "done"]
    assert first["doneBody"] == f"auto-closed by {reply['messageId']}"
    assert (second["status"], second["doneBy"], second["replyTo"]) == ("done", "claude", message)

    assert has(run("inbox", "--agent", "pi"), "agent clear sinceLastRead content")
    assert "— pi [note]\n\nUse UTC\n" in run("board")["content"]
    assert has(run("doctor"), "root ok summary checks")
    assert has(run("stale", "--days", "0")[0], "agent lastActiveAt idleDays pending claims")
    retired = "ts action agent by reason pendingMessages releasedClaims archivedTo"
    assert has(run("retire", "codex", "--by", "pi", "--reason", "finished")[0], retired)

    audit = {record["action"]: record for record in run("audit", "--limit", "0")}
    assert has(audit["init"], "ts actor root")
    assert has(audit["send"], "from to type body messageId replyTo")
    assert has(audit["ack"], "from messageId body")
    assert has(audit["claim_update"], "agent path previous force")
    assert has(audit["release"], "agent path previous force")
    assert has(audit["inbox_clear"], "agent sinceLastRead")
    assert has(audit["retire"], retired)
