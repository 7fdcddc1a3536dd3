exit("n * 2" not in open("/workspace/calc.py").read())
