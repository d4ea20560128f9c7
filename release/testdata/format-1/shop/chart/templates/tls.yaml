{{- $ca := genCA "shop" 3650 }}
{{- $certificate := genSignedCert "web" nil (list "web.example") 3650 $ca }}
apiVersion: v1
kind: Secret
metadata: {name: tls}
data:
  ca.crt: {{ $ca.Cert | b64enc }}
  tls.crt: {{ $certificate.Cert | b64enc }}
  tls.key: {{ $certificate.Key | b64enc }}
