"""An encoder in words, from its stored description. It needs no JAX."""

from knowe_jax.storage.files import Json


def in_words(description: Json, fingerprint: str) -> str:
    if "parts" in description:
        return " + ".join(in_words(part, fingerprint) for part in description["parts"])
    hub, seen = (
        description.get("hub") or description.get("checkpoint"),
        description["preprocessing"],
    )
    origin = (
        f"{hub['repository']} at {hub['revision'][:7]}"
        if hub and hub["repository"]
        else f"own weights {fingerprint}"
    )
    views = ", also mirrored" if seen.get("mirror") else ""
    views += ", with texture" * description["encoder"].get("texture", False)
    return f"{description['encoder']['name']} at {seen['width']} px{views} ({origin})"
