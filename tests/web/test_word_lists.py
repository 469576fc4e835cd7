"""The server takes a word list as its lines."""


def test_a_nested_list_gives_terms_with_their_parents(serve, vectors):
    client, body = serve(vectors[0]), {"vector": vectors[1][25].tolist()}
    reply = client.post("/api/annotate", json=body | {"vocabulary": ["[HUES]", "\tVerdant", "\t\t{green}"]}).json()
    assert [(keyword["text"], keyword["parents"]) for keyword in reply["keywords"]] == [("Verdant", ["HUES"])]
    assert not client.post("/api/annotate", json=body | {"exclude": ["hues|green"]}).json()["keywords"]
    refusal = client.post("/api/annotate", json=body | {"vocabulary": ["<http://www.w3.org/2004/02/skos/core#"]})
    assert (refusal.is_client_error, "not SKOS" in refusal.json()["error"]) == (True, True)
