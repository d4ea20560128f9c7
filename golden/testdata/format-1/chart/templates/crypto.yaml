{{- $password := randAlphaNum 12 }}
{{- $ca := genCA "ca" 365 }}
{{- $signed := genSignedCert "web" nil (list "web.example") 365 $ca }}
{{- $key := genPrivateKey "ecdsa" }}
apiVersion: v1
kind: ConfigMap
metadata: {name: crypto}
data:
  htpasswd: {{ htpasswd "admin" $password | quote }}
  htpasswd-given: {{ htpasswd "admin" "given" | quote }}
  bcrypt: {{ bcrypt $password | quote }}
  aes: {{ encryptAES "key" "text" | quote }}
  ca: {{ $ca.Cert | quote }}
  signed: {{ $signed.Cert | quote }}
  self-signed: {{ (genSelfSignedCert "web" nil nil 365).Cert | quote }}
  with-key: {{ (genCAWithKey "ca" 365 $key).Cert | quote }}
  keys: {{ print $ca.Key $signed.Key $key | sha256sum | quote }}
