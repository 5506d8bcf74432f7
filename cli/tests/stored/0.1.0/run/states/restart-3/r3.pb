
r3G
	loadgen/5
	loadgen/3
	loadgen/1
	loadgen/7
	loadgen/6
	loadgen/4"
e0c1d54602638a57617d909b"
144e55b63adaa9dedd9ed5f2"
f35f0fe0c056-0"
f35f0fe0c056-2"
f35f0fe0c056-1"
f35f0fe0c056-3"
55322577d2b081f53fe29ef1"
41c55aaf0759226ced28aac2"
69e7e628eaa60c6fc59dd3c9"
c6ebc6925f1ed09bfe7d4116"
a3828e316ab576d39382ee5f"
81112014f412307c519f1181"
fd40bba037f9ba0c3cea1967"
df2c4de2b74ee1d6c8c9e678"
9a508cb8e16fdf37d60bc138