
r1*
	loadgen/5
	loadgen/3
	loadgen/1
	loadgen/7
	loadgen/6
	loadgen/4"
e0c1d54602638a57617d909b"
144e55b63adaa9dedd9ed5f2"
f35f0fe0c056-0"
f35f0fe0c056-2"
f35f0fe0c056-1"
f35f0fe0c056-3"
55322577d2b081f53fe29ef1"
41c55aaf0759226ced28aac2"
69e7e628eaa60c6fc59dd3c9