
r2OZ
	loadgen/7f9f243d065de-2:9/5Z 
	loadgen/5f9f243d065de-1:11/4Z
	loadgen/4f9f243d065de-3:7/6Z 
	loadgen/3f9f243d065de-0:20/4Z 
	loadgen/6f9f243d065de-0:17/4Z 
	loadgen/0f9f243d065de-2:18/0Z 
	loadgen/2f9f243d065de-0:18/1"
d8031f29b4780f1be77b8295"
22884f8e0d242ef533bb5050"
f9f243d065de-0"
f9f243d065de-2"
f9f243d065de-1"
f9f243d065de-3
"
e2baa1b99e707ab4dfbd1e66"
386a73c44470c0822655749b"
562687048ac9bc7e8a27b3f1"
c7af114a636f4dd6978c53ef"
1f189c140c08fe579916ae4c"
5e6ab6763df2b08a95bdd858"
51658f50a2dfa8ba47822925"
f9a8c04c98660fe854e4fd93"
2620496322644c2a36f6bb81