# Nothing is written anywhere but to the result.
def debug: .;
def debug(message): .;
def stderr: .;

# Numbers are fractions, so there is no NaN and no infinity. These are what jq prints for them.
def nan: null;
def infinite: 1.7976931348623157e308;
def isnan: false;

# jaq's own tests of a type compare, which would take a large object out of the document.
def isboolean: type == "boolean";
def isnumber: type == "number";
def isstring: type == "string";
def isarray: type == "array";
def isobject: type == "object";
def iterables: select(isarray or isobject);
def scalars: select(isarray or isobject | not);

# These need no key beside each item, and so take far less memory.
def min: reduce .[] as $x (.[0]; if $x < . then $x end);
def max: reduce .[] as $x (.[0]; if $x >= . then $x end);

# Where jaq answers otherwise than jq.
def del(f): delpaths([path(f)]);
def flatten($depth): [.[] | if isarray and $depth > 0 then flatten($depth - 1)[] end];
def scan_(re; flags): matches(re; flags)[] | map(.string) | if length > 1 then .[1:] else .[0] end;
def from_entries:
  def field(names): first((names as $name | select(has($name)) | .[$name]), [][0]);
  add({}, (.[] | {(field("key", "k", "name", "Name", "Key") | tostring): field("value", "v", "Value")}));

# What jaq has only with its own type of values, or not at all.
def toboolean:
  if isboolean then . elif . == "true" then true elif . == "false" then false
  else error("cannot use \(tojson) as a boolean") end;
def toarray: if isarray then . else [.] end;
def transpose: [range(map(length) | max // 0) as $i | map(.[$i])];
def in(object): . as $key | object | has($key);
def inside(whole): . as $part | whole | contains($part);
def index($part): indices($part)[0];
def rindex($part): indices($part)[-1];
def trimstr($ends): ltrimstr($ends) | rtrimstr($ends);
def leaf_paths: paths(type | . != "array" and . != "object");
def IN(values): . as $value | any(values; . == $value);
def IN(source; values): any(source | IN(values); .);
def INDEX(items; key): add({}, (items | {(key | tostring): .}));
def INDEX(key): INDEX(.[]; key);
def @json: tojson;
