words: [red, green]
named: [{name: ann, roles: [read, write]}, {name: bob, roles: [read]}]
unnamed: [{id: 1, login: {name: first}}, {id: 2, login: {name: second}}]
table: {east: {size: 1}, west: {size: 2}}
none: []
text: "{{ randAlpha 12 }}"
lines: |
  first={{ randAlpha 12 }}
  second={{ include "plain" . }}
  {{- range .Values.words }}
  {{ . }}={{ randAlpha 12 }}
  {{- end }}
