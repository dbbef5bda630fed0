from evidence_tool.cli.main import main

main(prog_name="evidence_tool")
