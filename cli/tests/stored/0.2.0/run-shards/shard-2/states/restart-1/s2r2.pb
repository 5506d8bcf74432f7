
s2r2
	loadgen/1"
273092c59f43b4d4c0b1b643"
7584e80d56b1e0f1063d98bb"
5f3440f13ffba4fc1b5f2acd"
cb4a4b81b2ae8bc694ca4370"
4f90096cd4aa-3"
4f90096cd4aa-1"
cfaa494a3297253f31779226"
4f90096cd4aa-0"
4f0df20de405b171b52b8b1a