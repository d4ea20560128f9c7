package release

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing/fstest"
)

// walkChart is a chart full of generated passwords, which a walk edits at random.
type walkChart struct {
	*rand.Rand
	documents []*walkDocument
	// aliases are those of the subchart, and prefix starts the name of every object.
	aliases []string
	prefix  string
	serial  int
}

// walkDocument is one piece of a template file.
type walkDocument struct {
	// id never changes, and names the document's values.
	id, name, file string
	layout, draw   string
	// optional puts the document under a condition, which off makes false.
	optional, off bool
	users         []string
}

// In a layout, NAME is the Secret's name, DRAW a draw, and USERS a list of items that have no name.
var walkLayouts = map[string]string{
	"one key":                   walkSecret("NAME", "password: DRAW"),
	"two keys":                  walkSecret("NAME", "password: DRAW", "token: DRAW"),
	"a copy":                    "{{ $p := RAW }}" + walkSecret("NAME", "password: {{ $p | quote }}") + walkSecret("NAME-copy", `url: "db://app:{{ $p }}@host"`),
	"a Secret for each user":    "{{ range USERS }}" + walkSecret("NAME-{{ .login }}", "password: DRAW") + "{{ end }}",
	"a key for each user":       walkSecret("NAME", "fixed: x", "{{- range $i, $user := USERS }}", "{{ $user.login }}: DRAW", "{{- end }}"),
	"a line for each user":      walkSecret("NAME", "users: |", "  # users", "  {{- range USERS }}", "  {{ .login }}={{ RAW }}", "  {{- end }}"),
	"a paragraph for each user": walkSecret("NAME", "sections: |", "  # users", "  {{- range USERS }}", "  secret {{ RAW }}", "  of {{ .login }}", "  {{- end }}"),
}

// One of the plain draws can be swapped for another.
var (
	plainDraws = []string{`randAlphaNum 16`, `include "password" (dict "for" "x")`, `tpl "{{ randAlphaNum 16 }}" $`, `uuidv4`}
	otherDraws = []string{`randAlphaNum 16 | sha256sum`, `print (randAlpha 8) (randNumeric 8) | shuffle`, `print (randAlpha 9) (uuidv4) | sha1sum`}
	// keptDraw is how charts keep a password under Helm. It suits only a layout with one key.
	keptDraw = `include "kept" (list $ "NAME")`
)

const walkHelpers = `{{ define "password" }}{{ randAlphaNum 16 }}{{ end }}
{{ define "kept" }}{{ $root := first . }}
{{- with lookup "v1" "Secret" $root.Release.Namespace (print $root.Values.global.prefix $root.Chart.Name "-" (last .)) }}{{ b64dec .data.password }}
{{- else }}{{ randAlphaNum 16 }}{{ end }}{{ end }}`

func walkSecret(name string, lines ...string) string {
	return "\n---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: {{ $.Values.global.prefix }}{{ $.Chart.Name }}-" + name +
		"\nstringData:\n  " + strings.Join(lines, "\n  ") + "\n"
}

func newWalkChart(random *rand.Rand) *walkChart {
	c := &walkChart{Rand: random, aliases: []string{"left", "right"}}
	for range 3 {
		c.add()
	}
	return c
}

func oneOf[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

func (c *walkChart) newName(kind string) string {
	c.serial++
	return fmt.Sprint(kind, c.serial)
}

func (c *walkChart) anyFile() string {
	return oneOf(c.Rand, []string{"templates/a.yaml", "templates/a.yaml", "templates/b.yaml", "charts/sub/templates/a.yaml"})
}

func (c *walkChart) add() {
	d := &walkDocument{id: c.newName("d"), file: c.anyFile(), optional: c.IntN(2) == 0, users: []string{c.newName("u"), c.newName("u")}}
	d.name, d.layout = d.id, oneOf(c.Rand, sortedKeys(walkLayouts))
	d.draw = oneOf(c.Rand, slices.Concat(plainDraws, otherDraws))
	if c.IntN(5) == 0 {
		d.layout, d.draw = "one key", keptDraw
	}
	c.documents = slices.Insert(c.documents, c.IntN(len(c.documents)+1), d)
}

// edit makes one change, and says which.
func (c *walkChart) edit() string {
	d := oneOf(c.Rand, c.documents)
	edits := map[string]func(){
		"add a document": c.add,
		"remove the document": func() {
			if len(c.documents) > 1 {
				c.documents = slices.DeleteFunc(c.documents, func(other *walkDocument) bool { return other == d })
			}
		},
		"reorder the documents": func() {
			c.Shuffle(len(c.documents), func(i, j int) { c.documents[i], c.documents[j] = c.documents[j], c.documents[i] })
		},
		"move the document": func() { d.file = c.anyFile() },
		"rename its file": func() {
			old, renamed := d.file, d.file[:strings.LastIndex(d.file, "/")+1]+c.newName("f")+".yaml"
			for _, other := range c.documents {
				other.file = strings.Replace(other.file, old, renamed, 1)
			}
		},
		"rename the object":   func() { d.name = c.newName("n") },
		"rename every object": func() { c.prefix = oneOf(c.Rand, []string{"", "x-", "y-"}) },
		"switch it":           func() { d.optional, d.off = true, !d.off },
		"draw it otherwise": func() {
			if slices.Contains(plainDraws, d.draw) {
				d.draw = oneOf(c.Rand, plainDraws)
			}
		},
		"reverse its users": func() { slices.Reverse(d.users) },
		"add a user":        func() { d.users = slices.Insert(d.users, c.IntN(len(d.users)+1), c.newName("u")) },
		"remove a user":     func() { d.users = d.users[min(1, len(d.users)-1):] },
		"replace a user":    func() { d.users[c.IntN(len(d.users))] = c.newName("u") },
		"reverse aliases":   func() { slices.Reverse(c.aliases) },
		"replace an alias":  func() { c.aliases[0] = c.newName("a") },
	}
	name := oneOf(c.Rand, sortedKeys(edits))
	edits[name]()
	return name + " (" + d.id + ")"
}

func (c *walkChart) files() fstest.MapFS {
	texts := map[string]string{
		"Chart.yaml":            "apiVersion: v2\nname: top\nversion: 1.0.0\ndependencies:\n",
		"charts/sub/Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}",
		"templates/_h.tpl":      walkHelpers,
		"templates/claim.yaml":  claim,
	}
	for _, alias := range c.aliases {
		texts["Chart.yaml"] += "- {name: sub, version: 1.0.0, alias: " + alias + "}\n"
	}
	global := map[string]any{"prefix": c.prefix}
	for _, d := range c.documents {
		text := strings.ReplaceAll(walkLayouts[d.layout], "DRAW", "{{ RAW | quote }}")
		text = strings.NewReplacer("NAME", d.name, "USERS", "$.Values.global."+d.id+".users").Replace(strings.ReplaceAll(text, "RAW", d.draw))
		if d.optional {
			text = "{{ if .Values.global." + d.id + ".on }}" + text + "{{ end }}"
		}
		texts[d.file] += text + "\n"

		var users []map[string]string
		for _, login := range d.users {
			users = append(users, map[string]string{"login": login})
		}
		global[d.id] = map[string]any{"on": !d.off, "users": users}
	}
	values, _ := json.Marshal(map[string]any{"global": global})
	texts["values.yaml"] = string(values)

	files := fstest.MapFS{}
	for name, text := range texts {
		files["chart/"+name] = &fstest.MapFile{Data: []byte(text)}
	}
	return files
}

// passwordsIn reads the passwords out of Secrets' data, by their places. Within a field a place goes by its user.
func passwordsIn(secrets map[string]map[string][]byte) map[string]string {
	passwords := map[string]string{}
	for name, data := range secrets {
		for key, value := range data {
			place, lines := name+"/"+key, strings.Split(strings.TrimSpace(string(value)), "\n")
			switch key {
			case "fixed":
			case "url":
				passwords[place] = strings.TrimSuffix(strings.TrimPrefix(lines[0], "db://app:"), "@host")
			case "users":
				for _, line := range lines[1:] {
					user, password, _ := strings.Cut(line, "=")
					passwords[place+"/"+user] = password
				}
			case "sections":
				for section := range slices.Chunk(lines[1:], 2) {
					passwords[place+"/"+strings.TrimPrefix(section[1], "of ")] = strings.TrimPrefix(section[0], "secret ")
				}
			default:
				passwords[place] = lines[0]
			}
		}
	}
	return passwords
}
