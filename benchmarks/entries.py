"""Each public Python entry, called twice in one new process: `entries.py INPUTS ICT TIMES`.

`speed.py` runs it. Memory is read from Linux's /proc.
"""

import json
import logging
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

import faceskull as fs

QUIET = {"progressbar": False, "random_seed": 1}


def timed[Answer](name: str, call: Callable[[], Answer], calls: int) -> Answer:
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak
    seconds = []
    for _ in range(calls):
        start = time.perf_counter()
        answer = call()
        seconds.append(time.perf_counter() - start)
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1e6
    print(json.dumps([name, seconds, peak]), flush=True)
    return answer


def main(source: str, times: int) -> None:
    def t[Answer](name: str, call: Callable[[], Answer]) -> Answer:
        return timed(name, call, 2 if times == 1 else 1)

    ict = t("load_face_model", lambda: fs.load_face_model(source))
    skull = t("load_skull", lambda: fs.load_skull("skull.ply", "landmarks.csv"))
    t(
        "Skull.from_points",
        lambda: fs.Skull.from_points(skull.vertices, skull.triangles, skull.points),
    )
    t("vault_markers", lambda: fs.vault_markers(skull))
    t(
        "save_skull, save_landmarks",
        lambda: (fs.save_skull(skull, "s.stl"), fs.save_landmarks(skull, "s.csv")),
    )
    t(
        "fit_tissue, load_tissue, tissue_table",
        lambda: (
            fs.fit_tissue("depths.csv"),
            fs.load_tissue("depths.csv"),
            fs.tissue_table(skull.markers.names),
        ),
    )
    model = t("face_given_skull", lambda: fs.face_given_skull(skull, ict))
    t("sample", lambda: fs.sample(model, draws=500 * times, **QUIET))

    result = t("load_result", lambda: fs.load_result("posterior.nc"))
    t("verdict", lambda: fs.verdict(result))
    t("faces, and their mean", lambda: fs.faces(result).mean_mesh())
    t("skull_mesh, provenance", lambda: (fs.skull_mesh(result), fs.provenance(result)))
    t("save_report, with its Diagnosis", lambda: fs.save_report(result, "report.html"))
    t("save_reconstruction", lambda: fs.save_reconstruction(result, "saved"))

    shapes = t("build_shape_model", lambda: fs.build_shape_model("meshes"))
    t(
        "save_shape_model, load_shape_model",
        lambda: (fs.save_shape_model(shapes, "m.h5"), fs.load_shape_model("m.h5")),
    )
    bones = t("load_skull_model", fs.load_skull_model)
    drawn = [bones.skull([k / times, *[0] * 99]) for k in range(-times, times)]
    t("build_skull_model", lambda: fs.build_skull_model(drawn))
    t("build_joint", lambda: fs.build_joint(ict, skulls=2 * times, **QUIET))
    results = [result.isel(draw=slice(k, k + 250)) for k in range(2 * times)]
    t("joint_from_results", lambda: fs.joint_from_results(results))
    joint = t("load_joint", lambda: fs.load_joint("joint.nc"))
    t("save_joint", lambda: fs.save_joint(joint, "again.nc"))
    t("JointModel.given, a skull", lambda: joint.given(skull))
    scan = t("load_face_scan", lambda: fs.load_face_scan("skin.ply"))
    heads = t("JointModel.given, a face", lambda: joint.given(face=scan))
    t("save_skulls", lambda: fs.save_skulls(heads, "skulls", 20 * times))

    t("load_photographs", lambda: fs.load_photographs("photographs.csv"))
    t("fit_candidates, meshes", lambda: fs.fit_candidates("meshes", ict))
    many = t("fit_candidates, coefficients", lambda: fs.fit_candidates("alpha.npy", ict))
    t(
        "save_candidates, load_candidates",
        lambda: (fs.save_candidates(many, "c.nc"), fs.load_candidates("c.nc")),
    )
    t("rank", lambda: fs.rank(result, many))
    t("score_matrix", lambda: fs.score_matrix([result], many))
    t("Ranking, save_ranking", lambda: fs.save_ranking(fs.Ranking(result, many), "ranks.csv"))

    t("projective.compare", lambda: fs.projective.compare("a.csv", "b.csv"))
    t("projective.cross_validate", lambda: fs.projective.cross_validate("a.csv"))
    t("projective.check", lambda: fs.projective.check(result, "a.csv"))
    t("projective.with_shapes", lambda: fs.projective.with_shapes(result))
    t("projective.credible_band", lambda: fs.projective.credible_band(result, result))


if __name__ == "__main__":
    logging.disable()
    os.chdir(sys.argv[1])
    main(sys.argv[2], int(sys.argv[3]))
