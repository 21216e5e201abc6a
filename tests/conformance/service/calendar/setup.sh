setpriv --reuid=bob --regid=bob --clear-groups sbatch -W -o /dev/null --wrap false || true
create="scontrol create reservation"
$create reservation=maint start=now+5hours duration=120 user=root nodes=ALL flags=maint
$create reservation=cores start=now duration=120 user=alice nodes=n3 corecnt=4
$create reservation=drawn start=now duration=120 user=alice nodes=n4 flags=magnetic
$create reservation=theirs start=now duration=120 user=-alice licenses=solver:6 flags=license_only
