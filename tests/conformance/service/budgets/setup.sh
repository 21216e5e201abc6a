A="setpriv --reuid=alice --regid=alice --clear-groups"
for a in lab wall gone; do $A sbatch -W -o /dev/null -q fast -A $a -t 1 --wrap 'sleep 3' & done
$A sbatch -W -o /dev/null -q fast -A gpus --gres=gpu:1 -t 1 --wrap 'sleep 3'; wait; sleep 3
spent() { scontrol -o show assoc_mgr flags=assoc accounts=$1 | grep 'UserName= ' | grep -o "$2=[^ ]*" | grep -o "$3N([0-9]*" | head -1 | cut -d'(' -f2; }
sacctmgr -i modify account lab set GrpTRESMins=cpu=$(($(spent lab GrpTRESMins cpu=) + 1000))
sacctmgr -i modify account wall set GrpWall=$(($(spent wall GrpWall =) + 100))
sacctmgr -i modify account gone set GrpTRESMins=cpu=100
sacctmgr -i modify account gpus set GrpTRESMins=gres/gpu=100
scontrol reconfigure; sleep 8
