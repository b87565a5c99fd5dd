from superdb.cli.main import run

run()
