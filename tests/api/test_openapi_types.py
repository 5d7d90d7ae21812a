"""The OpenAPI file, through openapi-typescript with its default options and then the TypeScript compiler."""

import shutil

from tests.support.node import PACKAGES, run_node


def test_the_generated_types_take_right_calls_and_refuse_wrong_ones(service, tmp_path):
    described, use = tmp_path / "openapi.json", shutil.copy(PACKAGES / "use-of-types.ts", tmp_path)
    described.write_text(service.http.get("/v1/openapi.json").text)
    for command in (
        ["node_modules/.bin/openapi-typescript", described, "--output", tmp_path / "sendledger.ts"],
        ["node_modules/.bin/tsc", "--strict", "--noEmit", "--module", "nodenext", use],
    ):
        finished = run_node(*command)
        assert finished.returncode == 0, finished.stdout + finished.stderr
