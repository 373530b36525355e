from tests.accounts.support import Api, smtp_refusal


def test_the_operator_picks_a_workspace_by_name_or_id_and_a_key_cannot(api, operator):
    assert operator.account_get()["workspace"]["name"] == "default"
    assert Api(api.server, None, api.workspace["id"]).account_get()["workspace"]["id"] == api.workspace["id"]
    assert Api(api.server, None, "missing").refusal("account_get")[0] == 404
    key = api.with_key(scope="admin").key
    assert Api(api.server, key, api.workspace["name"]).account_get()["operator"] is False
    assert Api(api.server, key, "default").refusal("account_get")[0] == 404


def test_names_are_unique_and_can_change(api):
    assert api.refusal("workspaces_create", name="default") == (422, "already_exists")
    assert api.refusal("workspaces_update", id=api.workspace["id"], name="default") == (422, "already_exists")
    api.workspaces_update(id=api.workspace["id"], name="Renamed team")
    assert Api(api.server, None, "Renamed team").ids("domains_list") == [api.domain["id"]]


def test_a_full_workspace_answers_452_until_there_is_room(api, operator):
    address = f"a@{api.domain['name']}"
    first = api.deliver(address, "x" * 2000)
    assert api.workspaces_update(id=api.workspace["id"], quota_bytes="1KB")["quota_bytes"] == 1000
    assert smtp_refusal(api.deliver, address) == 452
    status = api.status_inbound()
    assert (status["ready"], status["next_actions"][0]["kind"]) == (False, "raise_quota")
    assert operator.deliver("a@postbay.test")
    api.emails_delete(id=first)
    api.deliver(address, "x" * 2000)
    assert smtp_refusal(api.deliver, address) == 452
    api.workspaces_update(id=api.workspace["id"], quota_bytes=None)
    assert api.deliver(address)


def test_a_workspace_with_mail_is_deleted_only_when_asked_twice(api, operator):
    address, admin = f"a@{api.domain['name']}", api.with_key(scope="admin")
    link = api.emails_download_eml(id=api.deliver(address))["url"]
    api.agents_create(name="triage", kind="pull")
    assert operator.refusal("workspaces_delete", id=api.workspace["id"]) == (422, "invalid_state")
    assert admin.ids("emails_list")
    operator.workspaces_delete(id=api.workspace["id"], delete_mail=True)
    assert admin.refusal("emails_list")[0] == 401
    assert api.refusal("emails_list")[0] == api.server.api.get(link).status_code == 404
    assert smtp_refusal(api.deliver, address) == 550
    assert operator.new_workspace().domains_create(name=api.domain["name"])["ownership_verified"]


def test_the_first_workspace_stays(operator):
    first = operator.ids("workspaces_list")[0]
    assert operator.refusal("workspaces_delete", id=first, delete_mail=True) == (422, "invalid_state")


def test_status_counts_mail_and_agents(api):
    agent = api.agents_create(name="triage", kind="pull")
    api.deliver(api.inboxes_create(agent_id=agent["id"])["address"])
    api.deliver(api.inboxes_create(policy={"hold_for_review": True})["address"])
    status = api.status_inbound()
    assert status["counts"] == {"domains": 1, "inboxes": 3, "emails": {"approved": 1, "received": 1}}
    assert (status["ready"], status["domains"][0]["processing_ready"]) == (True, True)
    assert status["agents"] == {"waiting": 1}
    assert status["next_actions"][0]["command"] == "postbay emails list --status received"
