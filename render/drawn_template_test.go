package render

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// grammar says what each <symbol> can stand for. It goes by type, so that no template that it gives can fail.
// Every template is given the chart's own dot, which therefore is $ throughout.
type grammar map[string]struct{ leaves, branches []string }

func choices(text string) []string {
	return strings.Split(strings.ReplaceAll(text, "\n\t\t\t", " ¦ "), " ¦ ")
}

var templateGrammar = grammar{
	"key":  {leaves: choices(`"a" ¦ "b" ¦ "on" ¦ "global"`)},
	"file": {leaves: choices(`"files/a.txt" ¦ "files/in/b.conf" ¦ "files/empty" ¦ "absent" ¦ "values.yaml" ¦ "templates/t.yaml"`)},
	"glob": {leaves: choices(`"files/*" ¦ "**" ¦ "**.{txt,conf}" ¦ "none"`)},
	"text": {
		choices(`"" ¦ "a b" ¦ " Two\nlines\n" ¦ "é: #x" ¦ "1.5" ¦ "true" ¦ "null" ¦ "<no value>" ¦ "k: [1, {v: 2}]" ¦ "[1, null]"
			$.Release.Name ¦ $.Release.Namespace ¦ $.Release.Service ¦ $.Template.Name ¦ $.Template.BasePath
			$.Chart.Name ¦ $.Chart.Version ¦ $.Chart.AppVersion ¦ $.Chart.Type ¦ ($.Files.Get <file>)
			$.Capabilities.KubeVersion.Version ¦ $.Capabilities.KubeVersion.GitVersion ¦ $.Capabilities.KubeVersion.Minor
			(toString $.Capabilities.KubeVersion.String) ¦ (trunc 3 $.Capabilities.HelmVersion.Version)
			($.Files.Glob <glob>).AsConfig ¦ ($.Files.Glob <glob>).AsSecrets ¦ (toString ($.Files.GetBytes <file>))`),
		choices(`(upper <text>) ¦ (title <text>) ¦ (trim <text>) ¦ (b64enc <text>) ¦ (b64dec (b64enc <text>)) ¦ (sha256sum <text>)
			(<text> | indent 2) ¦ (<text> | nindent 4) ¦ (repeat 2 <text>) ¦ (replace "a" "--" <text>) ¦ (trimSuffix "e" <text>)
			(snakecase <text>) ¦ (regexReplaceAll "[a-e]+" <text> "${0}_") ¦ (wrap 3 <text>) ¦ (adler32sum <text>) ¦ (urlquery <text>)
			(quote <any> <any>) ¦ (squote <any>) ¦ (cat <any> <any>) ¦ (print <any> <any>) ¦ (printf "%s-%v-%03d" <text> <any> <int>)
			(toString <any>) ¦ (toYaml <any>) ¦ (toYaml <map>) ¦ (toYamlPretty <any>) ¦ (toJson <any>) ¦ (toPrettyJson <any>) ¦ (toRawJson <any>)
			(mustToJson <any>) ¦ (toToml (dict "t" <text> "n" <int> "m" (dict "l" (list <bool>)))) ¦ (kindOf <any>) ¦ (typeOf <any>) ¦ (js <any>)
			(join "," <list>) ¦ (default "fallback" <text>) ¦ (ternary <text> <text> <bool>) ¦ (seq 3) ¦ (dateInZone "2006-01-02" <int> "UTC")
			(include <helper> $) ¦ ($ | include <helper>) ¦ (include <helper> (merge (dict "extra" 1) $)) ¦ (tpl <template> $) ¦ (tpl <text> $)`),
	},
	"int": {
		choices(`0 ¦ 1 ¦ -7 ¦ 0x10 ¦ $.Release.Revision ¦ (len $.Values) ¦ (len $.Subcharts) ¦ (len $.Chart.Dependencies) ¦ (len $.Files)`),
		choices(`(add <int> <any>) ¦ (sub <int> 1) ¦ (mul <int> 3) ¦ (div <int> 2) ¦ (mod <int> 5) ¦ (max <int> <int>) ¦ (int <any>)
			(atoi <text>) ¦ (len <text>) ¦ (len <list>) ¦ (len <map>)`),
	},
	"bool": {
		choices(`true ¦ false ¦ $.Release.IsInstall ¦ $.Chart.IsRoot ¦ (hasKey $.Values <key>) ¦ (hasKey $.Subcharts "one")
			($.Capabilities.APIVersions.Has "apps/v1") ¦ ($.Capabilities.APIVersions.Has "example.com/v1")
			(semverCompare ">=1.30" $.Capabilities.KubeVersion.Version)`),
		choices(`(not <any>) ¦ (empty <any>) ¦ (and <bool> <bool>) ¦ (eq <text> <text>) ¦ (lt <int> <int>) ¦ (contains "a" <text>)
			(hasKey <map> <key>) ¦ (has <any> <list>) ¦ (kindIs "map" <any>) ¦ (typeIs "string" <any>) ¦ (deepEqual <any> <any>) ¦ (all <any> <any>)`),
	},
	"list": {
		choices(`(list) ¦ (until 3) ¦ (untilStep 5 0 -2) ¦ (list "b" "a" "b") ¦ ($.Files.Lines "files/a.txt") ¦ $.Chart.Keywords
			(keys $.Subcharts | sortAlpha)`),
		choices(`(list <any> <any>) ¦ (append <list> <any>) ¦ (prepend <list> <any>) ¦ (concat <list> <list>) ¦ (reverse <list>) ¦ (uniq <list>)
			(compact <list>) ¦ (without <list> <any>) ¦ (splitList " " <text>) ¦ (toStrings <list>) ¦ (keys <map> | sortAlpha)
			(pluck <key> <map> <map>) ¦ (fromYamlArray <text>) ¦ (fromJsonArray <text>) ¦ (chunk 2 <list>)`),
	},
	"map": {
		choices(`(dict) ¦ $.Values ¦ $.Values.AsMap ¦ $.Release ¦ $.Template ¦ (lookup "v1" "Secret" "default" "absent")`),
		choices(`(dict <key> <any> <text> <any>) ¦ (deepCopy <map>) ¦ (omit <map> <key>) ¦ (pick <map> <key> <key>) ¦ (set (dict) <key> <any>)
			(unset (deepCopy <map>) <key>) ¦ (fromYaml (toYaml <map>)) ¦ (fromJson (toJson <map>)) ¦ (fromYaml (print "v: " (quote <text>)))
			(fromYaml "a: [") ¦ (fromToml "a = 1") ¦ (mustMerge (dict "z" <text>) (deepCopy <map>)) ¦ (mergeOverwrite (dict "a" 1) (deepCopy <map>))`),
	},
	"any": {
		choices(`$.Values.a ¦ $.Values.b ¦ $.Values.on ¦ $.Values.global ¦ $.Values.absent ¦ 1.5 ¦ 1e9 ¦ (index $.Values <key>) ¦ (toJson $.Chart)`),
		choices(`<text> ¦ <int> ¦ <bool> ¦ <list> ¦ <map> ¦ (get <map> <key>) ¦ (default <any> <any>) ¦ (coalesce <any> <any>) ¦ (or <any> <any>)
			(first <list>) ¦ (last <list>) ¦ (float64 <any>) ¦ (required "needed" (default 1 <any>))`),
	},
	"open":  {leaves: choices(`{{  ¦ {{  ¦ {{- `)},
	"close": {leaves: choices(` }} ¦  }} ¦  -}}`)},
	"space": {leaves: []string{"", " ", "\n", "\n  ", "\t\r\n\n"}},
	"body": {
		choices(`<space>word<space> ¦ <space><open><any><close><space> ¦ <space>{{- /* note */ -}}<space> ¦ <open><text><close>`),
		choices(`<body><body> ¦ <body><space><body> ¦ <open><any><close> ¦ <open>template <helper> $<close>
			<open>if <any><close><body><open>end<close> ¦ <open>if <bool><close><body><open>else if <any><close><body><open>else<close><body><open>end<close>
			<open>with <any><close><open>.<close><body><open>else with <any><close><open>.<close><open>else<close><body><open>end<close>
			<open>range <list><close><open>.<close><body><open>else<close><body><open>end<close>
			<open>range $k, $v := <map><close><open>$k<close>=<open>$v<close><space><open>end<close>
			<open>range $i := 4<close><open>if eq $i 1<close><open>continue<close><open>else if <bool><close><open>break<close><open>end<close><body><open>end<close>
			<open>$v := <any><close><open>if <bool><close><open>$v = <any><close><open>end<close><body><open>$v<close>
			<open>$_ := set $.Values "written" <int><close><body>
			<open>range $name, $sub := $.Subcharts<close><open>$name<close>:<open>$sub.Chart.Name<close><open>toJson $sub.Values<close><open>end<close>
			<open>range $path, $_ := $.Files.Glob <glob><close><open>$path<close><space><open>end<close>
			<open>range $.Chart.Dependencies<close><open>.Name<close>/<open>.Alias<close>/<open>.Enabled<close>/<open>.ImportValues<close><open>end<close>`),
	},
}

// helm4Text is what only Helm 4 has.
var helm4Text = choices(`(mustToYaml <any>) ¦ (mustToToml (dict "t" <text>)) ¦ (toString (durationSeconds <any>)) ¦ (toString (durationRoundTo <int> "5s"))
			(toString (mustToDuration "90m")) ¦ (toString (durationMilliseconds <text>)) ¦ (keys $.Chart | sortAlpha | toString) ¦ (toString $.Chart.Absent)`)

// helperCount is how many named templates there are. Each calls only those before it, so none recurses.
const helperCount = 4

// drawer draws a chart for one Helm.
type drawer struct {
	*rand.Rand

	helm Helm
	// callable is how many of the helpers the template being drawn may call.
	callable int
}

func pick[T any](d *drawer, options ...T) T { return options[d.IntN(len(options))] }

func (d *drawer) oneIn(n int) bool { return d.IntN(n) == 0 }

var symbol = regexp.MustCompile(`<[a-z]+>`)

// expand replaces each symbol in text. At depth 0 it takes only leaves.
func (d *drawer) expand(text string, depth int) string {
	return symbol.ReplaceAllStringFunc(text, func(found string) string {
		name := strings.Trim(found, "<>")
		switch name {
		case "helper":
			return fmt.Sprintf(`"h%d"`, d.IntN(d.callable))
		case "template":
			return strconv.Quote(pick(d, "", "", `{{ define "h0" }}in tpl{{ end }}`) + d.expand("<body>", depth))
		}
		rule := templateGrammar[name]
		if depth <= 0 || rule.branches == nil || d.oneIn(5) {
			return d.expand(pick(d, rule.leaves...), 0)
		}
		if name == "text" && d.helm == Helm4 {
			rule.branches = slices.Concat(rule.branches, helm4Text)
		}
		return d.expand(pick(d, rule.branches...), depth-1)
	})
}

// helpers defines all of them for the root. A subchart defines some, and the deepest lose.
func (d *drawer) helpers(chart string, all bool) string {
	text := fmt.Sprintf(`{{ define "h0" }}%s{{ end }}`, pick(d, chart, chart, ""))
	for d.callable = 1; d.callable < helperCount; d.callable++ {
		if all || d.oneIn(2) {
			text += d.expand(fmt.Sprintf("\n<open>define \"h%d\"<close>%s<body><open>end<close>", d.callable, chart), 2)
		}
	}
	return text
}

// documents draws a file of manifests. The names of its own templates start with prefix.
func (d *drawer) documents(prefix string) string {
	d.callable = helperCount
	var defined, text strings.Builder
	text.WriteString(pick(d, "", "", "---\n", "\n\n---\n", "# first\n---\n", "  \n"))
	for i := range 1 + d.IntN(3) {
		if i > 0 {
			text.WriteString(pick(d, "\n---\n", "\n---\n", "\n--- \n\n", "\n--- # note\n", "\r\n---\r\n", "\n---\n# only this\n---\n", "\n---\n\n---\n", "\n---"))
		}
		name := fmt.Sprint(prefix, i)
		fmt.Fprintf(&text, "apiVersion: v1\nkind: %s\nmetadata:\n  name: %s\n", pick(d, "ConfigMap", "Namespace", "Service", "Job", "APIService",
			"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "Alien", "Prometheus", "Zebra"), name)
		if d.oneIn(4) {
			fmt.Fprintf(&text, "  annotations: {helm.sh/hook: %q, helm.sh/hook-weight: '%d'}\n",
				pick(d, "pre-install", "post-upgrade, pre-delete", "test", "test-success", "crd-install"), d.IntN(5)-2)
		}
		defined.WriteString(d.expand(fmt.Sprintf("{{ define %q }}<body><body>{{ end -}}\n", name), 4))
		// Files share the names of their blocks, and so override each other's.
		text.WriteString(d.expand(fmt.Sprintf("data:\n  body: {{ include %q $ | quote }}\n  value: {{ <any> | toJson | quote }}\n"+
			"  text: {{ quote <text> }}\n  block: {{ block \"b%d\" $ }}%[1]s{{ end }}", name, i), 3))
		text.WriteString(pick(d, "", "\n", "\n\n\n", "  \n \n", "\n  last: |\n    text\n\n", "\n  last: |+\n    text\n\n", "\n# the end"))
	}
	return defined.String() + text.String()
}
