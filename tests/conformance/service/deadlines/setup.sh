create="scontrol create reservation"
$create reservation=wide start=now duration=60 user=bob nodes=n[6-7]
$create reservation=long start=now duration=600 user=bob nodes=n8
