"""Adds two images to the layout of an exported one: `both`, for two platforms and with two more
layers, and `foreign`, for another platform only."""

import hashlib
import io
import json
import tarfile
from pathlib import Path

OCI = "application/vnd.oci.image"
blobs = Path("layout/blobs/sha256")


def put(kind, content, **more):
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    name = hashlib.sha256(data).hexdigest()
    (blobs / name).write_bytes(data)
    return {"mediaType": f"{OCI}.{kind}", "digest": f"sha256:{name}", "size": len(data), **more}


def get(descriptor):
    return json.loads((blobs / descriptor["digest"][7:]).read_bytes())


def layer(names, links=()):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as tar:
        for name in names:
            member = tarfile.TarInfo(name)
            member.size = 5
            tar.addfile(member, io.BytesIO(b"lower"))
        for name, target in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.LNKTYPE, target
            tar.addfile(member)
    return put("layer.v1.tar", out.getvalue())


def index(name, manifests):
    content = {"schemaVersion": 2, "mediaType": f"{OCI}.index.v1+json", "manifests": manifests}
    return put("index.v1+json", content, annotations={"org.opencontainers.image.ref.name": name})


top = json.loads(Path("layout/index.json").read_text())
manifest = get(top["manifests"][0])
config = get(manifest["config"])
foreign = {**top["manifests"][0], "platform": {"os": "linux", "architecture": "s390x"}}

lower = layer(["/data/kept/file", "data/kept/gone", "data/opaque/old", "data/folder/file"])
upper = layer(
    ["data/kept/.wh.gone", "data/opaque/new", "data/opaque/.wh..wh..opq", "./data/.wh.folder"],
    [("data/linked/copy", "data/kept/file")],
)
config["config"]["Env"] += ["GREETING=hello", "not a name=1"]
config["rootfs"]["diff_ids"] += [lower["digest"], upper["digest"]]
manifest["layers"] += [lower, upper]
manifest["config"] = put("config.v1+json", config)
ours = put("manifest.v1+json", manifest, platform={"os": "linux", "architecture": config["architecture"]})
top["manifests"] += [index("both", [foreign, ours]), index("foreign", [foreign])]
Path("layout/index.json").write_text(json.dumps(top))
